-- Launches the queued ops when the outermost backward returns, so that the GPU works while Lua
-- goes on. A container's backward starts with `local _ <close> = enter()`, which errors close too.

local flush = require("gtrun.core").flush

local depth = 0

local guard = setmetatable({}, {
  __close = function(_, problem)
    depth = depth - 1
    if depth == 0 and problem == nil then
      flush()
    end
  end,
})

---@return table guard
return function()
  depth = depth + 1
  return guard
end
