-- NumPy's .npy format: a magic string, a version, a header that is a Python dictionary, and then
-- the elements.

local array = require("gtrun.base.array")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local files = require("gtrun.core").files
local open = require("torch.serial.open")
local torch = require("torch")

local tonumber = tonumber
local concat, format, pack, unpack = table.concat, string.format, string.pack, string.unpack

---@class gt.io
local npy = {}

local MAGIC, ALIGNMENT, LONGEST_HEADER = "\147NUMPY", 64, 1 << 16

---@param name string
---@param message string a format
---@param ... any
local function fail(name, message, ...)
  array.fail("readNpy", name, message, ...)
end

---@param file torch.File
---@param name string
---@return string
local function readHeader(file, name)
  local head = open.upTo(file, 8)
  if head == "" or head:sub(1, 6) ~= MAGIC:sub(1, #head) then
    fail(name, "is not a .npy file: %s", open.guess(head .. open.upTo(file, 8)))
  end
  local version = head:byte(7) or 1
  if version < 1 or version > 3 then
    fail(name, "has version %d of the format; expected 1, 2 or 3", version)
  end
  local width = version == 1 and 2 or 4
  local length = unpack("<I" .. width, open.exactly("readNpy", file, width))
  if length > LONGEST_HEADER then
    fail(name, "has a header of %d bytes; expected at most %d", length, LONGEST_HEADER)
  end
  return open.exactly("readNpy", file, length)
end

---@param header string
---@param key string
---@param pattern string of the value, with captures
---@return string? ...
local function entry(header, key, pattern)
  return header:match("['\"]" .. key .. "['\"]%s*:%s*" .. pattern)
end

---@param tuple string such as "2, 3" or "4,"; Python 2 wrote "4L,"
---@return any[] shape with false for what is not a number
local function parseShape(tuple)
  local shape = {}
  tuple = tuple:gsub("%s+", " "):gsub(", ?$", "")
  for size in (tuple:find("%S") and tuple .. "," or ""):gmatch("([^,]*),") do
    shape[#shape + 1] = tonumber(size:match("^ ?(%d+)L? ?$") or "") or false
  end
  return shape
end

---Reads a .npy file into a contiguous CPU tensor of its element type.
---@param name string
---@return torch.Tensor
function npy.readNpy(name)
  local file <close> = open.toRead("readNpy", name)
  local header = readHeader(file, name)
  local order, code = entry(header, "descr", "['\"]([<>|=]?)([^'\"]*)['\"]")
  local columnMajor = entry(header, "fortran_order", "(%a+)")
  local tuple = entry(header, "shape", "%(([^()]*)%)")
  if entry(header, "descr", "%[") then
    fail(name, "holds records with named fields; expected plain numbers")
  elseif not (code and tuple) or columnMajor ~= "True" and columnMajor ~= "False" then
    fail(name, "has a damaged header: expected descr, fortran_order and shape")
  end
  local element, shape = array.element("npy", code), parseShape(tuple --[[@as string]])
  local _, problem = array.count(shape)
  if not element then
    fail(
      name,
      "has elements of type '%s'; expected booleans, integers, or floats of 2 to 8 bytes",
      code
    )
  elseif problem then
    fail(name, "has %s", problem)
  end
  ---@cast element gt.io.Element
  if order == "<" or order == ">" then
    file[order == "<" and "littleEndianEncoding" or "bigEndianEncoding"](file)
  end
  if columnMajor == "False" or #shape < 2 then
    return array.read("readNpy", file, element, shape)
  end
  local reversed, dimensions = {}, {}
  for d = 1, #shape do
    reversed[d], dimensions[d] = shape[#shape + 1 - d], #shape + 1 - d
  end
  local tensor = array.read("readNpy", file, element, reversed)
  return tensor:dim() > 0 and tensor:permute(table.unpack(dimensions)):contiguous() or tensor
end

---Writes a tensor on any device as a .npy file, which is replaced only once that is complete.
---@param name string
---@param tensor torch.Tensor
function npy.writeNpy(name, tensor)
  if not torch.isTensor(tensor) then
    errors.raise("writeNpy: expected a tensor as argument 2, got %s", errors.describe(tensor))
  end
  local element, shape = array.describe(tensor)
  if not element.npy then
    errors.raise("writeNpy: NumPy has no bfloat16; call :float() first, or use writeSafetensors")
  end
  local header = format(
    "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }",
    (element.size == 1 and "|" or "<") .. element.npy,
    concat(shape, ", ") .. (#shape == 1 and "," or "")
  )
  header = header .. (" "):rep(-(#MAGIC + 4 + #header + 1) % ALIGNMENT) .. "\n"
  open.toReplace("writeNpy", name, function(file)
    file:littleEndianEncoding():writeString(MAGIC .. pack("<BBs2", 1, 0, header))
    files.write_elements(file, "writeNpy", tensor)
  end)
end

return fields.strictAll("", npy)
