-- gt.io: file formats other than Torch7's own. Each is loaded on first use.

local rawset, require, setmetatable = rawset, require, setmetatable

---@type table<string, string> function -> the module that has it
local LAZY = {
  readIdx = "gt.io.idx",
  readNpy = "gt.io.npy",
  readSafetensors = "gt.io.safetensors",
  writeNpy = "gt.io.npy",
  writeSafetensors = "gt.io.safetensors",
}

return setmetatable({}, {
  __index = function(formats, key)
    return LAZY[key] and rawset(formats, key, require(LAZY[key])[key])[key]
  end,
})
