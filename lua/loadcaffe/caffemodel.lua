-- Reads the binary form of Protocol Buffers, as far as Caffe's files use it. Weights go straight
-- from the file into tensors.

local NET = require("loadcaffe.schema")
local array = require("gtrun.base.array")
local open = require("torch.serial.open")

local setmetatable, type = setmetatable, type

---@class loadcaffe.Decoder
---@field name string
---@field file any a torch.DiskFile
---@field size integer
---@field at integer bytes read so far
---@field hasLayer? boolean whether one has begun, so that the file is of the right kind
local Decoder = {}
Decoder.__index = Decoder

local VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5
local WIDTHS = { [FIXED64] = 8, [FIXED32] = 4 }
local WIRES =
  { integer = VARINT, boolean = VARINT, float = FIXED32, Float = FIXED32, Double = FIXED64 }

---@param problem string
function Decoder:fail(problem)
  local guess = open.guess(open.upTo(self.file:seek(1), 16))
  if self.at < 16 or guess:find("^it looks") then
    array.fail("loadcaffe", self.name, "is not a caffemodel; %s", guess)
  end
  array.fail("loadcaffe", self.name, "is damaged at byte %d: %s", self.at, problem)
end

---@param count integer
---@param limit integer where the enclosing message ends
function Decoder:need(count, limit)
  if count >= 0 and count <= limit - self.at then
    return
  elseif limit < self.size or count < 0 or not self.hasLayer then
    self:fail("a field runs past the end of what holds it")
  end
  local message = "is cut short: it has %d bytes, and needs at least %d"
  array.fail("loadcaffe", self.name, message, self.size, self.at + count)
end

---@param limit integer
---@return integer
function Decoder:varint(limit)
  local value = 0
  for shift = 0, 63, 7 do
    self:need(1, limit)
    local byte = self.file:readByte()
    self.at, value = self.at + 1, value | (byte & 0x7F) << shift
    if byte < 0x80 then
      return value
    end
  end
  self:fail("a number has more than ten bytes")
  return 0
end

---Reads values of one kind, up to `limit` if they are packed together.
---@param field table
---@param values any[]
---@param limit integer
---@param packed boolean
function Decoder:numbers(field, values, limit, packed)
  local kind, width = field[2], WIDTHS[WIRES[field[2]]]
  if kind == "Float" or kind == "Double" then
    local bytes = packed and limit - self.at or width
    self:need(bytes, limit)
    if bytes % width ~= 0 then
      self:fail("the weights end in a part of a number")
    end
    local element = array.element("kind", kind) --[[@as gt.io.Element]]
    values[#values + 1] = array.read("loadcaffe", self.file, element, { bytes // width })
    self.at = self.at + bytes
    return
  end
  while not packed or self.at < limit do
    local value
    if width then
      self:need(width, limit)
      value, self.at = self.file:readFloat(), self.at + width
    else
      value = self:varint(limit)
      value = field.enum and field.enum[value] or value
    end
    values[#values + 1] = kind ~= "boolean" and value or value ~= 0
    packed, limit = true, packed and limit or self.at
  end
end

---@param fields loadcaffe.Fields
---@param limit integer
---@return loadcaffe.Message
function Decoder:message(fields, limit)
  local message = {}
  while self.at < limit do
    local key = self:varint(limit)
    local field, wire = fields[key >> 3], key & 7
    local known = wire == VARINT or wire == SIZED or WIDTHS[wire]
    if key >> 3 == 0 or not known or field and wire ~= SIZED and wire ~= WIRES[field[2]] then
      self:fail("a field has an impossible tag")
    end
    self.hasLayer = self.hasLayer or field ~= nil
    local length = wire == SIZED and self:varint(limit) or WIDTHS[wire] or 0
    self:need(length, limit)
    local last = wire == VARINT and limit or self.at + length
    local values = field and (message[field[1]] or {})
    if not field and wire == VARINT then
      self:varint(limit)
    elseif not field then
      self.at = last
      self.file:seek(last + 1)
    elseif type(field[2]) == "table" then
      values[#values + 1] = self:message(field[2], last)
    elseif field[2] == "string" then
      values[#values + 1], self.at = open.exactly("loadcaffe", self.file, length), last
    else
      self:numbers(field, values, last, wire == SIZED)
    end
    if field then
      message[field[1]] = values
    elseif fields.inert and not fields.inert[key >> 3] then
      message["number " .. (key >> 3)] = {}
    end
  end
  return message
end

---@param name string
---@return loadcaffe.Message net a blob's `data` is a list of vectors
return function(name)
  local file <close> = open.toRead("loadcaffe", name)
  local size = file:littleEndianEncoding():seekEnd():position() - 1
  local decoder = setmetatable({ name = name, file = file:seek(1), size = size, at = 0 }, Decoder)
  if size == 0 then
    decoder:fail("it is empty")
  end
  return decoder:message(NET, size)
end
