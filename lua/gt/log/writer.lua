-- Starts a TensorBoard event file in a folder, which is made if need be.
--
-- The file is a series of TFRecords (a length and the data, each with a masked CRC-32C), whose data is
-- an Event message in the wire format of protocol buffers.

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
local VALUE = { tag = 1, simple = 2, image = 4, histogram = 5 }
local IMAGE = { height = 1, width = 2, channels = 3, png = 4 }
local HISTOGRAM = { min = 1, max = 2, count = 3, sum = 4, squares = 5, limits = 6, counts = 7 }
local SUMMARY_VALUE, SESSION_STATUS, STATUS_START = 1, 1, 1

local STEP = fields.whole(0)
local TAG = fields.kind("a name in UTF-8", function(value)
  return type(value) == "string" and value ~= "" and utf8.len(value)
end)

---An open event file, from `gt.log.writer`. Each call reaches the file at once, so a killed run loses
---nothing. Tags such as "loss/train" and "loss/test" are grouped by the part before the slash, and
---steps are whole numbers from 0.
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
---@param content string one of a Value's fields
---@return string
local function tagged(op, tag, content)
  return field(
    SUMMARY_VALUE,
    BYTES,
    field(VALUE.tag, BYTES, fields.one(op, "the tag", TAG, tag)) .. content
  )
end

---@param writer gt.log.Writer
---@param op string
---@param step any
---@param values string
local function appendSummary(writer, op, step, values)
  append(writer, op, fields.one(op, "the step", STEP, step), field(EVENT.summary, BYTES, values))
end

---@param op string
---@param tag any
---@param value any
---@return string
local function scalarValue(op, tag, value)
  local number = torch.isTensor(value) and value:nElement() == 1 and value:sum() or value
  if type(number) ~= "number" then
    local message = "%s: expected '%s' to be a number or a tensor of one element, got %s"
    errors.raise(message, op, tag, errors.describe(value))
  end
  return tagged(op, tag, field(VALUE.simple, FIXED32, pack("<f", number)))
end

---Writes a point of a curve, as a float.
---@param tag string
---@param value number|torch.Tensor a tensor has one element
---@param step integer
function Writer:scalar(tag, value, step)
  appendSummary(self, "scalar", step, scalarValue("scalar", tag, value))
end

---Writes a point of each of several curves.
---@param values table<string, number|torch.Tensor> by tag
---@param step integer
function Writer:scalars(values, step)
  local encoded = {}
  for tag, value in pairs(fields.one("scalars", "the values", fields.table, values)) do
    encoded[#encoded + 1] = scalarValue("scalars", tag, value)
  end
  table.sort(encoded)
  appendSummary(self, "scalars", step, table.concat(encoded))
end

---@param values torch.Tensor finite doubles
---@param bins integer
---@return string message
local function histogramOf(values, bins)
  local low, high, limits, counts = values:min(), values:max(), {}, {}
  bins = low < high and bins or 1
  for i, count in ipairs(bins > 1 and values:histc(bins, low, high):totable() or { values:size(1) }) do
    limits[i], counts[i] = pack("<d", low + (high - low) * i / bins), pack("<d", count)
  end
  local function double(name, value)
    return field(HISTOGRAM[name], FIXED64, pack("<d", value))
  end
  return table.concat({
    double("min", low),
    double("max", high),
    double("count", values:size(1)),
    double("sum", values:sum()),
    double("squares", values:dot(values)),
    field(HISTOGRAM.limits, BYTES, table.concat(limits)),
    field(HISTOGRAM.counts, BYTES, table.concat(counts)),
  })
end

---Writes the distribution of a tensor's elements, such as a layer's weights or gradients. Elements
---that are not finite are left out, with a warning. It copies the tensor to the CPU.
---@param tag string
---@param values torch.Tensor of any type and shape
---@param step integer
---@param bins? integer of equal width, between the least and the greatest element; 30 by default
function Writer:histogram(tag, values, step, bins)
  local op = "histogram"
  if not torch.isTensor(values) or values:nElement() == 0 then
    errors.raise("%s: expected a tensor with elements, got %s", op, errors.describe(values))
  end
  bins = fields.one(op, "the number of bins", fields.whole(1), bins or 30)
  local all = values:double()
  local finite = all[(all * 0):eq(0)]
  if finite:nElement() < all:nElement() then
    local message = "%s: '%s' has elements that are not finite, which are left out"
    errors.warnOnce(op .. tostring(tag), message, op, tag)
  end
  if finite:nElement() > 0 then
    appendSummary(
      self,
      op,
      step,
      tagged(op, tag, field(VALUE.histogram, BYTES, histogramOf(finite, bins)))
    )
  end
end

---@param batch torch.Tensor N x C x H x W
---@return torch.Tensor picture about square
local function gridOf(batch)
  local white = batch:type():find("Byte") and 255 or 1
  local across = math.ceil(math.sqrt(batch:size(1)))
  return require("image").toDisplayTensor({
    input = batch,
    nrow = across,
    padding = 2,
    min = 0,
    max = white,
  })
end

---Writes a picture, or a batch of them as a grid. Bytes run from 0 to 255, and other types from 0 to
---1; `image.toDisplayTensor` brings any other range to that.
---@param tag string
---@param picture torch.Tensor H x W, C x H x W or N x C x H x W, with 1 or 3 channels
---@param step integer
function Writer:image(tag, picture, step)
  local dims = torch.isTensor(picture) and picture:dim() or 0
  local channels = dims == 2 and 1 or (dims == 3 or dims == 4) and picture:size(dims - 2)
  if channels ~= 1 and channels ~= 3 then
    local message = "image: expected HxW, CxHxW or NxCxHxW with 1 or 3 channels, got %s"
    errors.raise(message, errors.describe(picture))
  end
  picture = dims == 4 and gridOf(picture) or picture
  local message = field(IMAGE.height, VARINT, varint(picture:size(picture:dim() - 1)))
    .. field(IMAGE.width, VARINT, varint(picture:size(picture:dim())))
    .. field(IMAGE.channels, VARINT, varint(channels))
    .. field(IMAGE.png, BYTES, require("image").compressPNG(picture):storage():string())
  appendSummary(self, "image", step, tagged("image", tag, field(VALUE.image, BYTES, message)))
end

---Closes the file. So does `<close>`.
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

---Give each run a folder, and watch them all with `tensorboard --logdir runs`.
---@param folder string
---@param options? { from: integer? } a resumed run passes its first step as `from`, and TensorBoard then
---drops what earlier runs logged from that step on
---@return gt.log.Writer
local function newWriter(folder, options)
  local op = "log.writer"
  options = fields.options(op, options, { from = { STEP, optional = true } })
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
