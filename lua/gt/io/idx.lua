-- The IDX format of MNIST and its relatives: two zero bytes, the element type, the number of
-- dimensions, each size in 32 bits, then the elements. All numbers are big-endian.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local torch = require("torch")

local ipairs, type = ipairs, type
local concat, format, min = table.concat, string.format, math.min

local KINDS = {
  [0x08] = "Byte",
  [0x09] = "Char",
  [0x0B] = "Short",
  [0x0C] = "Int",
  [0x0D] = "Float",
  [0x0E] = "Double",
}
local MOST_DIMENSIONS = 12
-- Memory is claimed in growing parts, so that a damaged header cannot ask for all of it.
local FIRST_PART, GROWTH = 1 << 20, 8

---@class gt.io
local idx = {}

---@param file string
---@param message string a format
---@param ... any
local function fail(file, message, ...)
  errors.raise("readIdx: %s: %s", file, format(message, ...))
end

---@param sizes number[]
---@return string
local function shapeText(sizes)
  local parts = {}
  for d, size in ipairs(sizes) do
    parts[d] = size == -1 and "N" or format("%.0f", size)
  end
  return concat(parts, "x")
end

---@param file string
---@param reader any
---@param count integer
---@return string bytes
local function readHeaderBytes(file, reader, count)
  local bytes = torch.ByteStorage(count)
  local got, problem = reader:read(bytes)
  if got < count then
    fail(file, "expected %d bytes of header, got %d (%s)", count, got, problem or "truncated")
  end
  return bytes:string()
end

---@param file string
---@param reader any
---@return string kind as in torch.<kind>Tensor
---@return integer[] sizes
local function readHeader(file, reader)
  local magic = readHeaderBytes(file, reader, 4)
  local zeros, code, dimensions = (">I2BB"):unpack(magic)
  if zeros ~= 0 then
    fail(file, "expected an IDX file, which starts 00 00, got %02x %02x", magic:byte(1, 2))
  elseif not KINDS[code] then
    fail(file, "expected element type 08, 09, 0b, 0c, 0d or 0e, got %02x", code)
  elseif dimensions < 1 or dimensions > MOST_DIMENSIONS then
    fail(file, "expected 1 to %d dimensions, got %d", MOST_DIMENSIONS, dimensions)
  end
  local sizes =
    { (">" .. ("I4"):rep(dimensions)):unpack(readHeaderBytes(file, reader, 4 * dimensions)) }
  sizes[dimensions + 1] = nil
  return KINDS[code], sizes
end

---@param file string
---@param reader any
---@param kind string
---@param sizes integer[]
---@return torch.Storage
local function readElements(file, reader, kind, sizes)
  local storage, count = torch[kind .. "Storage"](), 1.0 -- a float, which cannot wrap
  for _, size in ipairs(sizes) do
    count = count * size
  end
  local width, bytes = storage:elementSize(), 0
  local expected =
    format("expected %.0f bytes of data for the size %s", count * width, shapeText(sizes))
  while #storage < count do
    local filled = #storage
    storage:resize(min(count, filled == 0 and FIRST_PART or filled * GROWTH))
    local got, problem = reader:read(storage, filled)
    bytes = bytes + got
    if bytes < #storage * width then
      fail(file, "%s, got %d (%s)", expected, bytes, problem or "truncated")
    end
  end
  -- Reading past the end also makes zlib verify its checksum.
  local extra, problem = reader:read(torch.ByteStorage(1))
  if problem or extra > 0 then
    fail(file, "%s, %s", expected, problem and "but " .. problem or "got more")
  end
  return storage
end

---@param sizes integer[]
---@param wanted integer[]
---@return boolean
local function fits(sizes, wanted)
  for d, size in ipairs(wanted) do
    if size ~= -1 and size ~= sizes[d] then
      return false
    end
  end
  return #sizes == #wanted
end

---Reads an IDX file, gzipped or not, into a CPU tensor of the file's element type.
---@param file string
---@param wanted? integer[] the sizes that it must have, with -1 for any
---@return torch.Tensor
function idx.readIdx(file, wanted)
  if type(file) ~= "string" then
    errors.raise("readIdx: expected a file name, got %s", errors.describe(file))
  elseif wanted ~= nil and type(wanted) ~= "table" then
    errors.raise("readIdx: expected a list of sizes as argument 2, got %s", errors.describe(wanted))
  end
  local reader <close>, problem = core.gzip_open(file)
  if not reader then
    fail(file, "%s", problem)
  end
  local kind, sizes = readHeader(file, reader)
  if wanted and not fits(sizes, wanted) then
    fail(file, "expected the size %s, got %s", shapeText(wanted), shapeText(sizes))
  end
  local storage = readElements(file, reader, kind, sizes)
  local Tensor = torch[kind .. "Tensor"]
  return #storage > 0 and Tensor(storage, 1, torch.LongStorage(sizes)) or Tensor()
end

return fields.strictAll("", idx)
