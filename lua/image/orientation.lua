-- A camera stores pixels as its sensor lay, and says in EXIF data how they are to be turned.

local native = require("image.native")

local byte, sub, unpack = string.byte, string.sub, string.unpack

local orientation = {}

local APP1, START_OF_SCAN, ORIENTATION_TAG, SHORT = 0xE1, 0xDA, 0x112, 3

---By format: the EXIF data, which is a small TIFF file. Each raises if it runs off the end.
---@type table<string, fun(bytes: string): string?>
local FINDERS = {}

function FINDERS.JPEG(bytes)
  local at = 3
  while true do
    at = bytes:match("\255()[^\0\255]", at)
    local marker, length = unpack(">BI2", bytes, at)
    if marker == START_OF_SCAN then
      return nil
    elseif marker == APP1 and sub(bytes, at + 3, at + 7) == "Exif\0" then
      return sub(bytes, at + 9, at + length)
    end
    at = at + 1 + length
  end
end

function FINDERS.PNG(bytes)
  local at = 9
  repeat
    local length, kind, first = unpack(">I4c4", bytes, at)
    if kind == "eXIf" then
      return (sub(bytes, first, first + length - 1):gsub("^Exif\0\0", ""))
    end
    at = first + length + 4 -- past its checksum
  until kind == "IEND"
end

---@param find fun(bytes: string): string?
---@param bytes string
---@return integer?
local function readTag(find, bytes)
  local tiff = find(bytes)
  if not tiff then
    return nil
  end
  local order = byte(tiff) == byte("I") and "<" or ">"
  local count, at = unpack(order .. "I2", tiff, unpack(order .. "I4", tiff, 5) + 1)
  for entry = at, at + 12 * (count - 1), 12 do
    local tag, kind = unpack(order .. "I2I2", tiff, entry)
    if tag == ORIENTATION_TAG then
      return (unpack(order .. (kind == SHORT and "I2" or "I4"), tiff, entry + 8))
    end
  end
end

---Damaged EXIF data counts as none, as it does in viewers.
---@param format string
---@param bytes string
---@return integer code EXIF's, from 1 (upright) to 8; from 5 on, rows and columns change places
function orientation.of(format, bytes)
  local read, code = pcall(readTag, FINDERS[format], bytes)
  return read and code and code >= 1 and code <= 8 and code or 1
end

---@param image torch.Tensor channels x height x width
---@return torch.Tensor
local function transposed(image)
  return image:transpose(2, 3):contiguous()
end

---@param image torch.Tensor channels x height x width, as stored
---@param code integer
---@return torch.Tensor upright
function orientation.apply(image, code)
  if code == 2 or code == 3 or code == 7 or code == 8 then
    image = native.mirror(image)
  end
  if code >= 3 then
    image = transposed(image)
  end
  if code == 3 or code == 4 or code == 6 or code == 7 then
    image = native.mirror(image) -- reverses the stored rows, which are now columns
  end
  return (code == 3 or code == 4) and transposed(image) or image
end

return orientation
