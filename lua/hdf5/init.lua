-- The hdf5 package: tensors in HDF5 files.

local native = require("gtrun.base.native")("hdf5", "libhdf5-dev")

---@class hdf5
---@field version integer[] of libhdf5
---@field [string] any
local hdf5 = { version = {} }
_G.hdf5, package.loaded.hdf5 = hdf5, hdf5

for number in native.version:gmatch("%d+") do
  hdf5.version[#hdf5.version + 1] = math.tointeger(number)
end

require("hdf5.DataSetOptions")
require("hdf5.DataSet")
require("hdf5.Group")
hdf5.open = require("hdf5.File").open

return hdf5
