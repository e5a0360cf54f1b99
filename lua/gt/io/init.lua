-- gt.io: reads and writes NumPy, safetensors and IDX files. Each format loads on first use.

local lazy = require("gtrun.base.lazy")

local require = require

---@param module string
---@return gtrun.Home
local function fieldOf(module)
  return function(name)
    return require(module)[name]
  end
end

local homes = lazy.all(fieldOf("gt.io.idx"), "readIdx")
lazy.all(fieldOf("gt.io.npy"), "readNpy writeNpy", homes)
lazy.all(fieldOf("gt.io.safetensors"), "readSafetensors writeSafetensors", homes)
return lazy.install({}, homes)
