-- Arrays as Python's formats hold them: an element type, a shape, and elements in row-major order.

local errors = require("gtrun.base.errors")
local files = require("gtrun.core").files
local torch = require("torch")

local ipairs = ipairs
local concat, format, mathType = table.concat, string.format, math.type

local array = {}

local MOST_DIMENSIONS = 12

---@class gt.io.Element
---@field kind string that reads it, as in torch.<kind>Tensor
---@field size integer in bytes
---@field npy? string
---@field safetensors string
---@field wider? string for an unsigned type that Torch lacks, the kind that holds its values

---A kind is written as the first entry that has it.
---@type gt.io.Element[]
local ELEMENTS = {
  { kind = "Byte", size = 1, npy = "u1", safetensors = "U8" },
  { kind = "Char", size = 1, npy = "i1", safetensors = "I8" },
  { kind = "Short", size = 2, npy = "i2", safetensors = "I16" },
  { kind = "Int", size = 4, npy = "i4", safetensors = "I32" },
  { kind = "Long", size = 8, npy = "i8", safetensors = "I64" },
  { kind = "Half", size = 2, npy = "f2", safetensors = "F16" },
  { kind = "BFloat16", size = 2, safetensors = "BF16" },
  { kind = "Float", size = 4, npy = "f4", safetensors = "F32" },
  { kind = "Double", size = 8, npy = "f8", safetensors = "F64" },
  { kind = "Byte", size = 1, npy = "b1", safetensors = "BOOL" },
  { kind = "Short", size = 2, npy = "u2", safetensors = "U16", wider = "Int" },
  { kind = "Int", size = 4, npy = "u4", safetensors = "U32", wider = "Long" },
  { kind = "Long", size = 8, npy = "u8", safetensors = "U64", wider = "Long" },
}

---@param field "kind"|"npy"|"safetensors"
---@param value any
---@return gt.io.Element?
function array.element(field, value)
  for _, element in ipairs(ELEMENTS) do
    if value ~= nil and element[field] == value then
      return element
    end
  end
end

---@param tensor torch.Tensor
---@return gt.io.Element element
---@return integer[] shape
function array.describe(tensor)
  local kind = tensor.__typename:gsub("Cuda", ""):match("^torch%.(.*)Tensor$")
  local element = array.element("kind", kind == "" and "Float" or kind) --[[@as gt.io.Element]]
  return element, tensor:dim() > 0 and tensor:size():totable() or { 0 }
end

---@param op string
---@param name string of the file
---@param message string a format
---@param ... any
function array.fail(op, name, message, ...)
  errors.raise("%s: '%s' %s", op, name, (format(message, ...):gsub("%c", "?")))
end

---@param shape any[]
---@return integer? count of elements
---@return string? problem
function array.count(shape)
  local count = 1.0 -- a float, which cannot wrap
  if #shape > MOST_DIMENSIONS then
    return nil, format("%d dimensions, and a tensor has at most %d", #shape, MOST_DIMENSIONS)
  end
  for d = 1, #shape do
    if mathType(shape[d]) ~= "integer" or shape[d] < 0 then
      return nil, "a size that is not a whole number of 0 or more"
    end
    count = count * shape[d]
  end
  if count >= 2 ^ 53 then
    return nil, format("the size %s, which is too large", concat(shape, "x"))
  end
  return math.tointeger(count)
end

---An array with no elements gives an empty tensor, and one with no dimensions a vector of one.
---@param op string
---@param file torch.File
---@param element gt.io.Element
---@param shape integer[] that `count` has accepted
---@return torch.Tensor
function array.read(op, file, element, shape)
  local storage, Tensor = torch[element.kind .. "Storage"](), torch[element.kind .. "Tensor"]
  files.read_elements(file, op, storage, (array.count(shape)))
  local tensor = Tensor()
  if #storage > 0 then
    tensor:set(storage, 1, torch.LongStorage(#shape > 0 and shape or { 1 }))
  end
  if not element.wider then
    return tensor
  elseif element.wider ~= element.kind then
    tensor = tensor:type("torch." .. element.wider .. "Tensor")
    return #storage > 0 and tensor:bitand((1 << element.size * 8) - 1) or tensor
  elseif #storage > 0 and tensor:min() < 0 then
    array.fail(op, files.describe(file), "holds unsigned values too large for a torch.LongTensor")
  end
  return tensor
end

return array
