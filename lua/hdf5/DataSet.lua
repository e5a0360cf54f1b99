-- An array in an HDF5 file.

local array = require("gtrun.base.array")
local errors = require("gtrun.base.errors")
local hdf5, torch = require("hdf5"), require("torch")
local native = require("gtrun.base.native")("hdf5", "libhdf5-dev")

local concat, floor, move = table.concat, math.floor, table.move
local ipairs, pcall, tonumber, tostring, type = ipairs, pcall, tonumber, tostring, type

---@class hdf5.HDF5DataSet
---@field file hdf5.HDF5File
---@field path string
local DataSet = torch.class("hdf5.HDF5DataSet", nil, hdf5)

---@class hdf5.Shape
---@field [integer] integer the sizes; none for a single number
---@field kind string as in torch.<kind>Tensor, or what the elements are if not `numeric`
---@field numeric boolean
---@field unsigned boolean
---@field growable boolean
---@field null boolean it has no elements, though no size is 0

---@param file hdf5.HDF5File
---@param path string
function DataSet:__init(file, path)
  self.file, self.path = file, path
end

---@param self hdf5.HDF5DataSet
---@param anyElements? boolean
---@return hdf5.Shape
local function shapeOf(self, anyElements)
  local store = self.file.store
  local shape = store:checked("read", self.path, native.describe((store:find(self.path))))
  if not (shape.numeric or anyElements) then
    store:fail("holds %s in %s; expected integers or floats", shape.kind, self.path)
  end
  return shape
end

---@param self hdf5.HDF5DataSet
---@param shape hdf5.Shape
---@param start integer[] from 0
---@param size integer[]
---@return torch.Tensor
local function readBlock(self, shape, start, size)
  local store, tensor = self.file.store, torch[shape.kind .. "Tensor"]()
  local count, problem = array.count(size)
  if problem then
    store:fail("has in %s %s", self.path, problem)
  elseif count == 0 or shape.null then
    return tensor
  elseif not pcall(tensor.resize, tensor, torch.LongStorage(#size > 0 and size or { 1 })) then
    local message = "has %s elements in %s, more than fit in memory; read them with partial()"
    store:fail(message, concat(size, "x"), self.path)
  end
  tensor:zero() -- the library may leave alone what was never written
  store:checked(
    "read",
    self.path,
    native.read(store:find(self.path), start, tensor, shape.unsigned)
  )
  if shape.unsigned and shape.kind == "Long" and tensor:min() < 0 then
    store:fail("holds unsigned values in %s that are too large for a torch.LongTensor", self.path)
  end
  return tensor
end

---@return torch.Tensor
function DataSet:all()
  local shape, start = shapeOf(self), {}
  for d = 1, #shape do
    start[d] = 0
  end
  return readBlock(self, shape, start, shape)
end

---Reads a block, which keeps every dimension.
---@param ... integer|integer[] for each dimension an index, or `{first, last}`
---@return torch.Tensor
function DataSet:partial(...)
  local ranges, shape, start, size = { ... }, shapeOf(self), {}, {}
  local store, sizes = self.file.store, concat(shape, "x")
  if #ranges ~= #shape then
    local message = "has %d dimensions in %s (%s), but partial() got %d ranges"
    store:fail(message, #shape, self.path, sizes, #ranges)
  end
  for d, range in ipairs(ranges) do
    local ends = type(range) == "table" and range or { range }
    local first, last = tonumber(ends[1]), tonumber(ends[2] or ends[1])
    if not (first and last and first >= 1 and floor(first) <= last and last < shape[d] + 1) then
      local message = "has no range %s to %s in dimension %d of %s (%s)"
      store:fail(message, tostring(ends[1]), tostring(ends[2] or ends[1]), d, self.path, sizes)
    else
      start[d], size[d] = floor(first) - 1, floor(last) - floor(first) + 1
    end
  end
  return readBlock(self, shape, start, size)
end

---@return integer[] sizes
function DataSet:dataspaceSize()
  local shape = shapeOf(self, true)
  return move(shape, 1, #shape, 1, {})
end

---@return fun(): torch.Tensor factory makes an empty tensor of the class that reading gives
function DataSet:getTensorFactory()
  return torch[shapeOf(self).kind .. "Tensor"].new
end

---Raises unless a tensor's rows can follow the last.
---@param tensor torch.Tensor
---@return hdf5.Shape shape of the dataset
function DataSet:checkRows(tensor)
  local store, shape = self.file.store, shapeOf(self)
  local element, size = array.describe(tensor)
  if not shape.growable then
    store:fail("cannot append to %s, which was written without setChunked", self.path)
  elseif element.kind ~= shape.kind or concat(size, "x", 2) ~= concat(shape, "x", 2) then
    local message = "cannot append %s to %s, a %s torch.%sTensor"
    store:fail(message, errors.describe(tensor), self.path, concat(shape, "x"), shape.kind)
  end
  return shape
end

---Adds rows after the last, as part of a change to the file.
---@param tensor torch.Tensor contiguous, on the CPU
function DataSet:extend(tensor)
  local store, shape = self.file.store, self:checkRows(tensor)
  local start = torch.LongStorage(#shape):fill(0):totable()
  start[1] = shape[1]
  store:checked("write", self.path, native.write(store:find(self.path), start, tensor))
end

---Has nothing to release: closing the file does that.
function DataSet:close() end

---@return string
function DataSet:__tostring__()
  return ("[HDF5DataSet %s of %s]"):format(self.path, self.file:filename())
end

return DataSet
