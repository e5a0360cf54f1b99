-- The part of LuaJIT's ffi that Torch7 programs use on tensors: copying bytes through pointers, and
-- arrays of numbers. Every access is checked against its storage. It cannot call C.

local errors = require("gtrun.base.errors")
local pointers = require("torch.pointer")
local torch = require("torch")
local bytes = require("gtrun.base.native")("ffi", "a C compiler")

local error, getmetatable, ipairs, select, setmetatable, tonumber, tostring, type =
  error, getmetatable, ipairs, select, setmetatable, tonumber, tostring, type
local floor, pack, packsize, unpack = math.floor, string.pack, string.packsize, string.unpack

local ffi = { os = "Linux", arch = "x64" }

---@type table<string, string> C type -> its format for string.pack
local FORMATS = {}
for format, names in pairs({
  i1 = { "char", "signed char", "int8_t" },
  I1 = { "unsigned char", "uint8_t", "void" },
  i2 = { "short", "int16_t" },
  I2 = { "unsigned short", "uint16_t" },
  i4 = { "int", "int32_t" },
  I4 = { "unsigned", "unsigned int", "uint32_t" },
  i8 = { "long", "long long", "int64_t", "ptrdiff_t" },
  I8 = { "unsigned long", "unsigned long long", "uint64_t", "size_t" },
  f = { "float" },
  d = { "double" },
}) do
  for _, name in ipairs(names) do
    FORMATS[name] = format
  end
end

---A storage's bytes from `start` on, seen as elements of another type.
---@class ffi.View
---@field storage torch.Storage
---@field start integer
---@field format string
---@field width integer
local View = {}

---@return integer
function View:__len()
  return (#self.storage * self.storage:elementSize() - self.start) // self.width
end

---@param position integer
---@return number
function View:__index(position)
  local offset = self.start + (position - 1) * self.width
  return (unpack(self.format, bytes.read("ffi", self.storage, offset, self.width)))
end

---Integers wrap and fractions are cut, as in C.
---@param position integer
---@param value number
function View:__newindex(position, value)
  local number, format = tonumber(value), self.format
  if number and format ~= "f" and format ~= "d" then
    number, format = math.tointeger((math.modf(number))), "<i8"
  end
  if not number then
    errors.raise("ffi: cannot store %s in an element of this type", tostring(value))
  end
  local offset = self.start + (position - 1) * self.width
  bytes.write("ffi", self.storage, offset, self.width, pack(format, number --[[@as number]]))
end

---@param storage torch.Storage
---@param offset integer in bytes
---@param format string
---@return torch.Pointer
local function pointerAt(storage, offset, format)
  local width = packsize(format)
  local view = { storage = storage, start = offset % width, format = format, width = width }
  return pointers.new(setmetatable(view, View) --[[@as any]], offset // width + 1)
end

---@param op string
---@param pointer any
---@return torch.Storage storage
---@return integer offset in bytes
local function locate(op, pointer)
  local storage, position = pointers.target(pointer)
  if not storage then
    errors.raise(
      "%s: expected a pointer, as from tensor:data(), got %s",
      op,
      errors.describe(pointer)
    )
  elseif getmetatable(storage) == View then
    return storage.storage, storage.start + (position - 1) * storage.width
  end
  return storage, (position - 1) * storage:elementSize()
end

---@param op string
---@param declaration any such as "const float *" or "int[?]"
---@return string format of an element
---@return string suffix "", "*" or the brackets
local function parse(op, declaration)
  local text = tostring(declaration):gsub("%f[%w_]const%f[^%w_]", ""):gsub("%s+", " ")
  local name, suffix = text:match("^ ?([%w_ ]-) ?([^%a_]*)$")
  suffix = suffix and suffix:gsub(" ", "")
  if not (FORMATS[name] and (suffix == "" or suffix == "*" or suffix:find("^%[[%d?]+%]$"))) then
    errors.raise(
      "%s: expected a C number type, a pointer to one or an array of them, got '%s'; "
        .. "for others: gtrun install cffi-lua",
      op,
      tostring(declaration)
    )
  end
  return FORMATS[name], suffix
end

---@param op string
---@param suffix string
---@param given any the length, for "[?]"
---@return integer
local function lengthOf(op, suffix, given)
  local length = tonumber(suffix == "[?]" and given or suffix:match("%d+"))
  if not (length and length >= 0 and length < 2 ^ 48) then
    errors.raise("%s: expected an array with its length, such as 'int[4]' or 'int[?]', 4", op)
  end
  return floor(length --[[@as number]])
end

---Without a count, copies a string and a zero byte after it.
---@param to torch.Pointer
---@param from torch.Pointer|string
---@param count? integer of bytes
function ffi.copy(to, from, count)
  local op = "ffi.copy"
  local storage, offset = locate(op, to)
  if type(from) == "string" then
    bytes.write(op, storage, offset, count or #from + 1, from)
  elseif not count then
    errors.raise("ffi.copy: expected a number of bytes, or a string to copy")
  else
    bytes.write(op, storage, offset, count, locate(op, from))
  end
end

---@param to torch.Pointer
---@param count integer of bytes
---@param byte? integer 0 by default
function ffi.fill(to, count, byte)
  local storage, offset = locate("ffi.fill", to)
  bytes.fill("ffi.fill", storage, offset, count, byte or 0)
end

---@param from torch.Pointer|string
---@param count? integer of bytes; by default up to the first zero byte
---@return string
function ffi.string(from, count)
  local storage, offset =
    locate("ffi.string", type(from) == "string" and ffi.cast("char *", from) or from)
  return bytes.read("ffi.string", storage, offset, count)
end

---@param declaration string a pointer type
---@param from torch.Pointer|string a string is copied
---@return torch.Pointer
function ffi.cast(declaration, from)
  local format, suffix = parse("ffi.cast", declaration)
  if suffix ~= "*" then
    errors.raise(
      "ffi.cast: expected a pointer type; for addresses as numbers: gtrun install cffi-lua"
    )
  elseif type(from) == "string" then
    return pointerAt(torch.ByteStorage():string(from .. "\0"), 0, format)
  end
  local storage, offset = locate("ffi.cast", from)
  return pointerAt(storage, offset, format)
end

---An array of zeros. One value after the length fills it; several, or a list, start it.
---@param declaration string such as "float[3]", or "float[?]" with the length next
---@param ... any
---@return torch.Pointer
function ffi.new(declaration, ...)
  local format, suffix = parse("ffi.new", declaration)
  local length = lengthOf("ffi.new", suffix, (...))
  local array = pointerAt(torch.ByteStorage(length * packsize(format)):fill(0), 0, format)
  local values = { select(suffix == "[?]" and 2 or 1, ...) }
  values = type(values[1]) == "table" and values[1] or values
  if type(values[1]) == "string" and packsize(format) == 1 then
    ffi.copy(array, values[1], math.min(length, #values[1]))
    return array
  end
  for i = 1, #values == 1 and length or #values do
    array[i - 1] = values[i] or values[1]
  end
  return array
end

---@param declaration string|torch.Pointer a type, or an array from `new`
---@param length? integer for "[?]"
---@return integer bytes
function ffi.sizeof(declaration, length)
  if pointers.target(declaration) then
    local storage, offset = locate("ffi.sizeof", declaration)
    return #storage * storage:elementSize() - offset
  end
  local format, suffix = parse("ffi.sizeof", declaration)
  if suffix == "*" then
    return packsize("T")
  end
  return packsize(format) * (suffix == "" and 1 or lengthOf("ffi.sizeof", suffix, length))
end

---@param property string
---@return boolean
function ffi.abi(property)
  return property == "64bit" or property == "le" or property == "fpu"
end

---Declarations are passed over, since it is only their use that cannot work.
function ffi.cdef() end

---@param what string
local function refuse(what)
  local message = "%s: calling C needs a real FFI: gtrun install cffi-lua"
  error(errors.locate(message:format(what)), 0)
end

---@param library string
function ffi.load(library)
  refuse(("ffi.load('%s')"):format(tostring(library)))
end

ffi.C = setmetatable({}, {
  __index = function(_, name)
    refuse("ffi.C." .. tostring(name))
  end,
})

return ffi
