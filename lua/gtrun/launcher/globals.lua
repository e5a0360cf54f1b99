-- Standard globals that a module which loads late still sees after a script has reused the name.

local stock = require("gtrun.base.stock")

local pairs, rawget, rawset, setmetatable, type = pairs, rawget, rawset, setmetatable, type
local find = string.find
local globals = _G

local M = {}

local STANDARD = [[
  assert collectgarbage debug dofile error getmetatable io ipairs load loadfile math next os pairs
  pcall rawequal rawget rawset select setmetatable string table tonumber tostring type utf8 xpcall
]]

---Sets globals for as long as the result stays in a to-be-closed variable.
---@param values table<string, any>
---@return table restorer
local function borrow(values)
  local displaced = {}
  for name, value in pairs(values) do
    if rawget(globals, name) ~= value then
      displaced[name] = { rawget(globals, name) }
      rawset(globals, name, value)
    end
  end
  return setmetatable({}, {
    __close = function()
      for name, held in pairs(displaced) do
        rawset(globals, name, held[1])
      end
    end,
  })
end

---Scripts reuse names such as `next` and `load`. From now on a bundled or Penlight module sees the
---present values while it loads, so its `local next = next` holds however late that is.
function M.shieldLibraries()
  local standard = {}
  for name in STANDARD:gmatch("%S+") do
    standard[name] = rawget(globals, name)
  end
  for index, searcher in ipairs(package.searchers) do
    package.searchers[index] = function(name)
      local loader, file = searcher(name)
      local ours = type(file) == "string" and stock.isSource("@" .. file)
      if type(loader) ~= "function" or not (ours or find(name, "^pl%.")) then
        return loader, file
      end
      return function(...)
        local _ <close> = borrow(standard)
        return (loader(...))
      end,
        file
    end
  end
end

return M
