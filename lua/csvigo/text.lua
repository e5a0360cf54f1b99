-- The text of a CSV file: UTF-8 with no byte-order mark, and "\n" at the end of every line.

local array = require("gtrun.base.array")
local errors = require("gtrun.base.errors")
local guess = require("torch.serial.open").guess

local char, concat, length = utf8.char, table.concat, utf8.len
local open, select, unpack = io.open, select, string.unpack

local text = {}

---@param name string
---@param message string a format
---@param ... any
function text.fail(name, message, ...)
  array.fail("csvigo", name, message, ...)
end

---@param bytes string
---@param position integer
---@return integer line
function text.lineAt(bytes, position)
  return select(2, bytes:sub(1, position - 1):gsub("\n", "")) + 1
end

---@param name string
---@param bytes string with its byte-order mark
---@param unit string a format of string.unpack
---@return string
local function fromUtf16(name, bytes, unit)
  local characters, at = {}, 3
  while at <= #bytes do
    local code = at < #bytes and unpack(unit, bytes, at)
    local low = code and code >> 10 == 0x36 and at + 2 < #bytes and unpack(unit, bytes, at + 2)
    if low and low >> 10 == 0x37 then
      code, at = 0x10000 + (code & 0x3FF) * 0x400 + (low & 0x3FF), at + 2
    elseif not code or code >> 11 == 0x1B then
      text.fail(name, "is UTF-16 text with half a character at byte %d", at)
    end
    characters[#characters + 1], at = char(code), at + 2
  end
  return concat(characters)
end

---@param head string
---@return string
local function guessBinary(head)
  if head:find("^PK\3\4") or head:find("^\208\207\17\224") then
    return "it looks like a workbook, so save it as CSV"
  elseif head:find("^\0?[^\0]\0[^\0]\0") then
    return "it may be UTF-16, so save it as UTF-8"
  end
  return guess(head)
end

---@param name string
---@return string
function text.read(name)
  local file <close>, problem = open(name, "rb")
  local bytes
  if file then
    bytes, problem = file:read("a")
  end
  if not bytes then
    text.fail(name, "cannot be read: %s", (problem or ""):match("[^:]*$"):match("^ ?(.*)"))
  end
  local unit = ({ ["\255\254"] = "<I2", ["\254\255"] = ">I2" })[bytes:sub(1, 2)]
  bytes = unit and fromUtf16(name, bytes, unit) or bytes:gsub("^\239\187\191", "")
  local zero = bytes:find("\0", 1, true)
  if zero then
    local message = "is not CSV text, as line %d has a zero byte; %s"
    text.fail(name, message, text.lineAt(bytes, zero), guessBinary(bytes:sub(1, 16)))
  end
  if bytes:find("\r", 1, true) then
    bytes = bytes:gsub("\r+\n", "\n"):gsub("\r", "\n")
  end
  local _, bad = length(bytes)
  if bad then
    local message = "csvigo: '%s' is not UTF-8 in line %d; its bytes are kept as they are"
    errors.warnOnce("csvigo " .. name, message, name, text.lineAt(bytes, bad))
  end
  return (bytes == "" or bytes:sub(-1) == "\n") and bytes or bytes .. "\n"
end

return text
