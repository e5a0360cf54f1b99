-- Scalars for TensorBoard. Its event file is a series of TFRecords (a length and the data, each with
-- a masked CRC-32C), whose data is an Event message in the wire format of protocol buffers.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local paths = require("paths")
local torch = require("torch")

local byte, char, pack = string.byte, string.char, string.pack

local CRC_OF_BYTE = {}
for value = 0, 255 do
  local crc = value
  for _ = 1, 8 do
    crc = crc >> 1 ~ (crc & 1) * 0x82f63b78
  end
  CRC_OF_BYTE[value] = crc
end

---@param data string
---@return string data followed by its checksum
local function checked(data)
  local crc = 0xffffffff
  for i = 1, #data do
    crc = crc >> 8 ~ CRC_OF_BYTE[(crc ~ byte(data, i)) & 0xff]
  end
  crc = crc ~ 0xffffffff
  return data .. pack("<I4", ((crc >> 15 | crc << 17) + 0xa282ead8) & 0xffffffff)
end

---@param value integer not negative
---@return string
local function varint(value)
  return value < 128 and char(value) or char(value & 127 | 128) .. varint(value >> 7)
end

local VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

---@param number integer
---@param wireType integer
---@param data string
---@return string
local function field(number, wireType, data)
  return char(number << 3 | wireType) .. (wireType == BYTES and varint(#data) or "") .. data
end

-- The numbers of the fields in TensorBoard's event.proto and summary.proto.
local EVENT = { wallTime = 1, step = 2, fileVersion = 3, summary = 5, sessionLog = 7 }
local SUMMARY_VALUE, VALUE_TAG, VALUE_SIMPLE, SESSION_STATUS, STATUS_START = 1, 1, 2, 1, 1

local STEP = fields.whole(0)
local TAG = fields.kind("a name in UTF-8", function(value)
  return type(value) == "string" and value ~= "" and utf8.len(value)
end)

---@class gt.log.Writer
---@field name string the event file
---@field package file? file*
local Writer = {}
Writer.__index = Writer

---Each event is handed to the system at once, so a killed run loses none.
---@param writer gt.log.Writer
---@param op string
---@param step integer
---@param body string
local function append(writer, op, step, body)
  if not writer.file then
    errors.raise("%s: the writer of %s is closed", op, writer.name)
  end
  local event = field(EVENT.wallTime, FIXED64, pack("<d", core.now()))
    .. field(EVENT.step, VARINT, varint(step))
    .. body
  local ok, problem = writer.file:write(checked(pack("<I8", #event)) .. checked(event))
  if not ok then
    writer:close() -- nothing after a torn record could be read
    errors.raise("%s: cannot write %s: %s", op, writer.name, problem)
  end
end

---@param op string
---@param tag any
---@param value any
---@return string
local function summaryValue(op, tag, value)
  fields.one(op, "the tag", TAG, tag)
  local number = torch.isTensor(value) and value:nElement() == 1 and value:sum() or value
  if type(number) ~= "number" then
    local message = "%s: expected '%s' to be a number or a tensor of one element, got %s"
    errors.raise(message, op, tag, errors.describe(value))
  end
  local simple = field(VALUE_SIMPLE, FIXED32, pack("<f", number))
  return field(SUMMARY_VALUE, BYTES, field(VALUE_TAG, BYTES, tag) .. simple)
end

---@param tag string a part before a slash groups charts
---@param value number|torch.Tensor
---@param step integer
function Writer:scalar(tag, value, step)
  local summary = field(EVENT.summary, BYTES, summaryValue("scalar", tag, value))
  append(self, "scalar", fields.one("scalar", "the step", STEP, step), summary)
end

---@param values table<string, number|torch.Tensor> by tag
---@param step integer
function Writer:scalars(values, step)
  local encoded = {}
  for tag, value in pairs(fields.one("scalars", "the values", fields.table, values)) do
    encoded[#encoded + 1] = summaryValue("scalars", tag, value)
  end
  table.sort(encoded)
  local summary = field(EVENT.summary, BYTES, table.concat(encoded))
  append(self, "scalars", fields.one("scalars", "the step", STEP, step), summary)
end

function Writer:close()
  if self.file then
    self.file:close()
    self.file = nil
  end
end

Writer.__close = Writer.close
fields.strictAll("", Writer)

---TensorBoard reads a folder's files in the order of their names, so those start with the time.
---@param folder string
---@return string
local function freshName(folder)
  local now = core.now()
  local name = "%s/events.out.tfevents.%010d.%06d.gtrun-%08x"
  return name:format(folder, now // 1, now % 1 * 1e6 // 1, torch.random(torch.Generator()))
end

---Starts a new event file in a folder, which is made if need be.
---@param folder string
---@param given? { from: integer? } `from` hides what earlier runs logged from that step on
---@return gt.log.Writer
local function newWriter(folder, given)
  local op = "log.writer"
  local options = fields.options(op, given, { from = { STEP, optional = true } })
  local made, problem = paths.mkdir(fields.one(op, "the folder", fields.text, folder))
  local writer = setmetatable({ name = freshName(folder) }, Writer)
  if made then
    writer.file, problem = io.open(writer.name, "ab")
  end
  if not writer.file then
    errors.raise("%s: cannot write %s", op, problem)
  end
  writer.file:setvbuf("no")
  append(writer, op, 0, field(EVENT.fileVersion, BYTES, "brain.Event:2"))
  if options.from then
    local start = field(SESSION_STATUS, VARINT, varint(STATUS_START))
    for _ = 1, 2 do -- TensorBoard takes only a second start for a restart
      append(writer, op, options.from, field(EVENT.sessionLog, BYTES, start))
    end
  end
  return writer
end

return fields.strict("log.writer", newWriter)
