-- gt.io: file formats other than Torch7's own. Each is loaded on first use.

local rawset, require, setmetatable = rawset, require, setmetatable

---@type table<string, string> function -> the module that has it
local LAZY = {
  readIdx = "gt.io.idx",
}

return setmetatable({}, {
  __index = function(formats, key)
    return LAZY[key] and rawset(formats, key, require(LAZY[key])[key])[key]
  end,
})
