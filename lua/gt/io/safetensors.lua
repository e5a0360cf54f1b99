-- The safetensors format: the length of a JSON header, the header, which gives each tensor's type,
-- shape and range of bytes, and then those ranges with no gap between them.

local array = require("gtrun.base.array")
local errors = require("gtrun.base.errors")
local strictAll = require("gtrun.base.fields").strictAll
local files = require("gtrun.core").files
local json = require("gtrun.base.json")
local open = require("torch.serial.open")
local torch = require("torch")

local ipairs, next, tostring, type = ipairs, next, tostring, type
local mathType, sort, utf8Length = math.type, table.sort, utf8.len

---@class gt.io
local safetensors = {}

local READ, WRITE = "readSafetensors", "writeSafetensors"
local METADATA, LONGEST_HEADER = "__metadata__", 100000000

---@class gt.io.Entry
---@field key string
---@field element gt.io.Element
---@field shape integer[]
---@field first? integer the offset of its bytes
---@field bytes integer

---@param name string
---@param message string a format
---@param ... any
local function fail(name, message, ...)
  array.fail(READ, name, message, ...)
end

---@param file torch.File
---@param name string
---@return table
local function readHeader(file, name)
  local head = open.upTo(file, 9)
  local length = #head == 9 and string.unpack("<i8", head)
  if not (length and length >= 2 and length <= LONGEST_HEADER and head:find("^[{%s]", 9)) then
    fail(name, "is not a safetensors file: %s", open.guess(head .. open.upTo(file, 7)))
  end
  local text = head:sub(9) .. open.exactly(READ, file, length - 1)
  local header, problem = json.decode(text)
  if not (header and text:find("^%s*{")) then
    fail(name, "has a header that is not one JSON object%s", problem and ": " .. problem or "")
  end
  return header --[[@as table]]
end

---@param name string
---@param key any
---@param fields any
---@return gt.io.Entry
local function checkEntry(name, key, fields)
  fields = json.isObject(fields) and fields or {}
  local shape, range = fields.shape, fields.data_offsets
  if
    type(shape) ~= "table"
    or json.isObject(shape)
    or type(range) ~= "table"
    or #range ~= 2
    or mathType(range[1]) ~= "integer"
    or mathType(range[2]) ~= "integer"
    or type(fields.dtype) ~= "string"
  then
    fail(name, "has no valid dtype, shape and data_offsets for '%s'", tostring(key))
  end
  local element, count, problem = array.element("safetensors", fields.dtype), array.count(shape)
  if not element then
    fail(name, "has '%s' of type %s, which no tensor class holds", key, fields.dtype)
  elseif not count then
    fail(name, "gives '%s' %s", key, problem)
  elseif range[2] - range[1] ~= count * element.size then
    fail(
      name,
      "gives '%s' %d bytes; its shape needs %d",
      key,
      range[2] - range[1],
      count * element.size
    )
  end
  return {
    key = key,
    element = element,
    shape = shape,
    first = range[1],
    bytes = range[2] - range[1],
  }
end

---@param value any
---@return boolean
local function isText(value)
  return type(value) == "string" and utf8Length(value) ~= nil
end

---@param metadata any
---@return table<string, string>? copy nil unless it maps text to text
local function copyMetadata(metadata)
  local copy = {}
  for key, value in next, type(metadata) == "table" and metadata or { false } do
    if not (isText(key) and isText(value)) then
      return nil
    end
    copy[key] = value
  end
  return copy
end

---@param file torch.File is left at the start of the data
---@param name string
---@return gt.io.Entry[] entries in the order of their bytes
---@return table<string, string> metadata
---@return integer bytes of them all
local function readEntries(file, name)
  local header, entries = readHeader(file, name), {}
  ---@type any
  local metadata = copyMetadata(header[METADATA] or {})
    or fail(name, "has metadata that does not map strings to strings")
  header[METADATA] = nil
  for key, fields in next, header do
    entries[#entries + 1] = checkEntry(name, key, fields)
  end
  sort(entries, function(a, b)
    return a.first < b.first or a.first == b.first and a.bytes < b.bytes
  end)
  local offset = 0
  for _, entry in ipairs(entries) do
    if entry.first ~= offset then
      fail(name, "has '%s' at offset %d of its data; expected %d", entry.key, entry.first, offset)
    end
    offset = offset + entry.bytes
  end
  return entries, metadata, offset
end

---Reads a safetensors file into CPU tensors.
---@param name string
---@return table<string, torch.Tensor> tensors
---@return table<string, string> metadata empty if the file has none
function safetensors.readSafetensors(name)
  local file <close> = open.toRead(READ, name):littleEndianEncoding()
  local tensors, entries, metadata, bytes = {}, readEntries(file, name)
  for _, entry in ipairs(entries) do
    tensors[entry.key] = array.read(READ, file, entry.element, entry.shape)
  end
  if files.peek(file) then
    fail(name, "has more than the %d bytes of data that its header describes", bytes)
  end
  return tensors, metadata
end

---For reading a large file one tensor at a time.
---@param name string
---@return table<string, fun(): torch.Tensor> readers by the tensor's name
---@nodoc
function safetensors.index(name)
  local file <close> = open.toRead(READ, name):littleEndianEncoding()
  local readers, entries, _, bytes = {}, readEntries(file, name)
  local start = file:position()
  local held = file:seekEnd():position() - start
  if held ~= bytes then
    local how = held < bytes and "is cut short: it has" or "has"
    fail(name, "%s %d bytes of data, and its header describes %d", how, held, bytes)
  end
  for _, entry in ipairs(entries) do
    readers[entry.key] = function()
      local again <close> = open.toRead(READ, name):littleEndianEncoding()
      return array.read(READ, again:seek(start + entry.first), entry.element, entry.shape)
    end
  end
  return readers
end

---The widest types come first, so that each tensor is aligned.
---@param tensors any
---@return gt.io.Entry[]
local function planEntries(tensors)
  if torch.type(tensors) ~= "table" then
    errors.raise("%s: expected a table of tensors by name, got %s", WRITE, errors.describe(tensors))
  end
  local entries = {}
  for key, tensor in next, tensors do
    if not isText(key) or key == METADATA then
      errors.raise(
        "%s: expected names in UTF-8 other than %s, got %s",
        WRITE,
        METADATA,
        tostring(key)
      )
    elseif not torch.isTensor(tensor) then
      errors.raise("%s: expected a tensor as '%s', got %s", WRITE, key, errors.describe(tensor))
    end
    local element, shape = array.describe(tensor)
    entries[#entries + 1] =
      { key = key, element = element, shape = shape, bytes = tensor:nElement() * element.size }
  end
  sort(entries, function(a, b)
    return a.element.size > b.element.size or a.element.size == b.element.size and a.key < b.key
  end)
  return entries
end

---Writes tensors on any devices as a safetensors file, which is replaced only once that is
---complete. Tensors that share a storage are written separately.
---@param name string
---@param tensors table<string, torch.Tensor>
---@param metadata? table<string, string> none by default
function safetensors.writeSafetensors(name, tensors, metadata)
  local entries, header, order, offset = planEntries(tensors), {}, { METADATA }, 0
  if metadata ~= nil then
    local copy = copyMetadata(metadata)
      or errors.raise("%s: expected metadata that maps strings to strings, in UTF-8", WRITE)
    header[METADATA] = json.object(copy --[[@as table]])
  end
  local fieldOrder = { "dtype", "shape", "data_offsets" }
  for _, entry in ipairs(entries) do
    order[#order + 1] = entry.key
    header[entry.key] = json.object({
      dtype = entry.element.safetensors,
      shape = entry.shape,
      data_offsets = { offset, offset + entry.bytes },
    }, fieldOrder)
    offset = offset + entry.bytes
  end
  local text = json.encode(json.object(header, order))
  open.toReplace(WRITE, name, function(file)
    file:littleEndianEncoding():writeString(string.pack("<s8", text .. (" "):rep(-#text % 8)))
    for _, entry in ipairs(entries) do
      files.write_elements(file, WRITE, tensors[entry.key])
    end
  end)
end

return strictAll("", safetensors)
