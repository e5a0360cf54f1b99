-- Tensor methods that are composed of others: conversions, operators, printing and splitting.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")

local ipairs, pairs, require, select, tonumber, tostring, type =
  ipairs, pairs, require, select, tonumber, tostring, type

local torch, classes = core.torch, core.classes
local isTensor = torch.isTensor

---@class torch.Tensor
---@field [any] any
---@operator add(torch.Tensor|number): torch.Tensor
---@operator sub(torch.Tensor|number): torch.Tensor
---@operator mul(torch.Tensor|number): any
---@operator div(number): torch.Tensor
---@operator mod(number): torch.Tensor
---@operator unm: torch.Tensor
local Tensor = {}

---@class torch.Storage
---@field [any] any

---@param op string
---@param value any
local function checkTensor(op, value)
  if not isTensor(value) then
    errors.raise("%s: expected a tensor, got %s", op, errors.describe(value))
  end
end

---With no name, the name of the tensor's class. With one, the tensor in that class, which is a copy
---unless it has it already.
---@param name? string such as "torch.FloatTensor"
---@return any
function Tensor:type(name)
  if name == nil then
    return torch.typename(self) -- scripts call this on other values too
  end
  checkTensor("type", self)
  if name == self.__typename then
    return self
  end
  local class = classes[name]
  if not (class and class.isContiguous) then
    errors.raise("type: expected the name of a tensor class, got %s", tostring(name))
  end
  return class.new():resizeAs(self):copy(self)
end

---The tensor in the class of another, which is a copy unless it has it already.
---@param other torch.Tensor
---@return torch.Tensor
function Tensor:typeAs(other)
  checkTensor("typeAs", self)
  checkTensor("typeAs", other)
  return self:type(other.__typename)
end

---The tensor in the default class, that of `torch.Tensor`.
---@return torch.Tensor copy
function Tensor:real()
  checkTensor("real", self)
  return self:type(torch.getdefaulttensortype())
end

---`torch.Tensor:float(): torch.Tensor`, `double`, `half`, `bfloat16`, `byte`, `char`, `short`,
---`int`, `long`, `cuda`, `cudaDouble`, `cudaHalf`, `cudaBFloat16`, `cudaByte`, `cudaChar`,
---`cudaShort`, `cudaInt`, `cudaLong`
---The tensor in another class, which is a copy unless it has it already. `cuda` gives 32-bit floats
---on the current GPU, and the names without `cuda` give CPU tensors.

for name, class in pairs(classes) do
  local kind = class.isContiguous and name:match("^torch%.(.+)Tensor$")
  if kind then
    local method = kind:gsub("^BF", "bf"):gsub("^%u", string.lower)
    Tensor[method] = function(self, device)
      checkTensor(method, self)
      if type(device) == "number" then
        errors.raise("%s takes no device; choose that with cutorch.setDevice", method)
      end
      return self:type(name)
    end
  end
end

---@param a torch.Tensor|number
---@param b torch.Tensor|number
---@return torch.Tensor
function Tensor.__add(a, b)
  return isTensor(a) and torch.add(a, b) or torch.add(b, a)
end

---@param a torch.Tensor|number
---@param b torch.Tensor|number
---@return torch.Tensor
function Tensor.__sub(a, b)
  if isTensor(a) then
    return torch.csub(a, b)
  end
  checkTensor("subtraction", b)
  return torch.neg(b):add(a)
end

---Scales by a number; otherwise a dot, matrix-vector or matrix product.
---@param a torch.Tensor|number
---@param b torch.Tensor|number
---@return torch.Tensor|number
function Tensor.__mul(a, b)
  if not (isTensor(a) and isTensor(b)) then
    return isTensor(a) and torch.mul(a, b) or torch.mul(b, a)
  end
  ---@cast a torch.Tensor
  ---@cast b torch.Tensor
  if a:dim() == 1 and b:dim() == 1 then
    return torch.dot(a, b)
  end
  return b:dim() == 1 and torch.mv(a, b) or torch.mm(a, b)
end

---`torch.Tensor:isTensor()` True, as `torch.isTensor` says.
Tensor.isTensor = isTensor
Tensor.__div = torch.div
Tensor.__mod = torch.remainder

---@return torch.Tensor
function Tensor:__unm()
  return torch.neg(self)
end

---@return string
function Tensor:__tostring()
  return require("torch.format").tensor(self)
end

---@param op string
---@param first any
---@param ... any
---@return any result the first argument, or nil if the caller gave none
---@return any ... the other arguments
local function splitResult(op, first, ...)
  if op == "repeatTensor" and isTensor((...)) then
    checkTensor(op, first)
    return first, ...
  elseif op ~= "repeatTensor" and type(first) == "table" then
    checkTensor(op, (...))
    return first, ...
  end
  checkTensor(op, first)
  return nil, first, ...
end

---`([result,] x, counts...)` A copy, tiled that many times along each dimension. Further counts in
---front add dimensions.
---@param ... any
---@return torch.Tensor
function Tensor.repeatTensor(...)
  local result, source, first = splitResult("repeatTensor", ...)
  local counts = torch.isStorage(first) and first:totable() or { select(result and 3 or 2, ...) }
  local missing = #counts - source:dim()
  if missing < 0 or source:dim() == 0 then
    errors.raise(
      "repeatTensor: expected a count for each dimension of %s, got %d",
      errors.describe(source),
      #counts
    )
  end
  -- Each dimension becomes two: the repeats, and the source's own.
  local sizes, tiled, single = {}, {}, {}
  for d, given in ipairs(counts) do
    local count, size = (tonumber(given) or 0) // 1, d > missing and source:size(d - missing) or 1
    if count < 1 or count ~= count then
      errors.raise("repeatTensor: expected positive counts, got %s", tostring(given))
    end
    sizes[d] = count * size
    for _, part in ipairs({ { count, 1 }, { size, size } }) do
      if part[1] > 1 or #tiled == 0 then
        tiled[#tiled + 1], single[#single + 1] = part[1], part[2]
      end
    end
  end
  local tiles = source:contiguous():view(torch.LongStorage(single)):expand(torch.LongStorage(tiled))
  if not result then
    return tiles:clone():view(torch.LongStorage(sizes))
  end
  return result:resize(torch.LongStorage(sizes)):copy(tiles)
end

---@param op string
---@param result table?
---@param source torch.Tensor
---@param size any
---@param dim? integer
---@param surplus? any
---@return torch.Tensor[]
local function slices(op, result, source, size, dim, surplus)
  dim = dim or 1
  if surplus ~= nil then
    errors.raise("%s takes nothing after the dimension, got %s", op, errors.describe(surplus))
  elseif (tonumber(size) or 0) < 1 or size ~= size then
    errors.raise("%s: expected a positive size or count, got %s", op, tostring(size))
  end
  local length = source:size(dim)
  result, size = result or {}, math.floor(math.min(tonumber(size) or 1, length))
  for key in pairs(result) do
    result[key] = nil
  end
  size = op == "chunk" and -(-length // size) or size
  for first = 1, length, size do
    result[#result + 1] = source:narrow(dim, first, math.min(size, length - first + 1))
  end
  return result
end

---`([list,] x, size [, dim])` A list of views of `size` slices each, along `dim`, 1 by default. The
---last may be shorter.
---@param ... any
---@return torch.Tensor[]
function Tensor.split(...)
  return slices("split", splitResult("split", ...))
end

---`([list,] x, count [, dim])` A list of at most `count` views of equal size, along `dim`, 1 by
---default. The last may be shorter.
---@param ... any
---@return torch.Tensor[]
function Tensor.chunk(...)
  return slices("chunk", splitResult("chunk", ...))
end

torch.repeatTensor = Tensor.repeatTensor
torch.split = Tensor.split
torch.chunk = Tensor.chunk

---@param op string
---@param object any
---@param asNumber? boolean
---@return table? pointers gtrun.ffi.tensors, if cffi-lua is installed
local function realPointers(op, object, asNumber)
  local isReal = require("gtrun.ffi").isReal
  if not (isTensor(object) or torch.isStorage(object)) then
    errors.raise("%s: expected a tensor or a storage, got %s", op, errors.describe(object))
  elseif asNumber and not isReal then
    errors.raise("%s: addresses as numbers need a real FFI: gtrun install cffi-lua", op)
  end
  return isReal and require("gtrun.ffi.tensors") or nil
end

---A pointer to the first element of a tensor or a storage; nil if there is none. It is a C pointer
---where cffi-lua is installed, and otherwise one whose every use is checked.
---@param object torch.Tensor|torch.Storage
---@param asNumber? boolean gives the address instead
---@return any pointer
function Tensor.data(object, asNumber)
  local real = realPointers("data", object, asNumber)
  if real then
    return asNumber and real.address(real.data(object)) or real.data(object)
  end
  local storage, first = object, 1
  if isTensor(object) then
    storage, first = object:storage(), object:storageOffset()
  end
  return storage and #storage > 0 and require("torch.pointer").new(storage, first) or nil
end

---What C functions and THNN's kernels take for a tensor or a storage: a pointer to its TH struct
---where cffi-lua is installed, and otherwise the object itself.
---@param object torch.Tensor|torch.Storage
---@param asNumber? boolean gives the address instead
---@return any pointer
function Tensor.cdata(object, asNumber)
  local real = realPointers("cdata", object, asNumber)
  local pointer = real and real.struct(object) or object
  return real and asNumber and real.address(pointer) or pointer
end

torch.data = Tensor.data
torch.cdata = Tensor.cdata

---@param storage torch.Storage
---@return string
local function storageText(storage)
  return require("torch.format").storage(storage)
end

---`torch.Tensor:retain()`, `free`, `torch.Storage:retain()`, `free`
---`retain` keeps a tensor or a storage alive until a matching `free`, for code that holds only its
---`torch.pointer`. Nothing else needs freeing: the garbage collector does it.

for _, name in ipairs({ "retain", "free" }) do
  Tensor[name] = function(self)
    require("torch.host")[name](self)
  end
end

for name, class in pairs(classes) do
  if class.isContiguous then
    for key, method in pairs(Tensor) do
      class[key] = method
    end
  elseif name:find("Storage$") then
    class.__tostring, class.retain, class.free = storageText, Tensor.retain, Tensor.free
    class.data, class.cdata = Tensor.data, Tensor.cdata
  end
end
