-- JSON. lua-cjson reads it. Its writer cannot indent, order keys, or tell [] from {}, and rounds
-- numbers to 14 digits, so the files that people and other programs read are written here.

local cjson = require("cjson.safe").new()

local concat, format = table.concat, string.format

local json = {}

---@type lightuserdata
json.null = cjson.null

---Whole numbers become integers. An empty array and an empty object both become an empty table.
---@param text string
---@return any value nil if the text is not JSON
---@return string? problem
function json.decode(text)
  local zero = text:find("\0", 1, true) -- cjson would take it for the end
  if zero then
    return nil, format("found a zero byte at character %d", zero)
  end
  return cjson.decode(text)
end

---Marks a table as an object even when it is empty.
---@generic T: table
---@param object T
---@param order? string[] keys that come first; the others follow in alphabetical order
---@return T object
function json.object(object, order)
  return setmetatable(object, { __jsonorder = order or {} })
end

---@param value any
---@return boolean isObject false for a list, which an unmarked empty table is taken to be
function json.isObject(value)
  if type(value) ~= "table" then
    return false
  end
  return (getmetatable(value) or json).__jsonorder ~= nil or value[1] == nil and next(value) ~= nil
end

---@param object table
---@param usual? string[] the order, if the object has none of its own
---@return any[] keys
function json.keys(object, usual)
  local keys, others, listed = {}, {}, {}
  for _, key in ipairs((getmetatable(object) or json).__jsonorder or usual or {}) do
    keys[#keys + 1], listed[key] = object[key] ~= nil and not listed[key] and key or nil, true
  end
  for key in next, object do
    others[#others + 1] = not listed[key] and key or nil
  end
  table.sort(others, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return table.move(others, 1, #others, #keys + 1, keys)
end

---A float keeps its point, and has as few digits as give it back.
---@param number number
---@return string
function json.number(number)
  if math.type(number) == "integer" then
    return format("%d", number)
  elseif number - number ~= 0 then
    return "null"
  end
  local text
  for digits = 15, 17 do
    text = format("%." .. digits .. "g", number):gsub(",", ".") -- in any locale
    if tonumber(text) == number then
      break
    end
  end
  return text:find("[.e]") and text or text .. ".0"
end

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\" }
for byte = 0, 31 do
  local letter = ({ [8] = "b", [9] = "t", [10] = "n", [12] = "f", [13] = "r" })[byte]
  ESCAPES[string.char(byte)] = letter and "\\" .. letter or format("\\u%04x", byte)
end

---@class gtrun.json.Style
---@field indent? string for each level; without it all is on one line
---@field comma? string "," by default
---@field colon? string ":" by default, and ": " with an indent
---@field order? string[] keys that come first in an object with no order of its own

---@param value any
---@param style gtrun.json.Style
---@param margin string a line feed and the indent so far, or nothing
---@return string
local function encode(value, style, margin)
  if type(value) == "string" then
    return '"' .. value:gsub('[\0-\31"\\]', ESCAPES) .. '"'
  elseif type(value) == "number" then
    return json.number(value)
  elseif value == nil or value == json.null or type(value) == "boolean" then
    return type(value) == "boolean" and tostring(value) or "null"
  elseif type(value) ~= "table" then
    error(format("JSON cannot hold a %s", type(value)), 0)
  end
  local isObject, items, inner = json.isObject(value), {}, margin .. (style.indent or "")
  local colon = style.colon or style.indent and ": " or ":"
  for i, item in ipairs(isObject and json.keys(value, style.order) or value) do
    items[i] = isObject
        and encode(tostring(item), style, "") .. colon .. encode(value[item], style, inner)
      or encode(item, style, inner)
  end
  local body = items[1] and inner .. concat(items, (style.comma or ",") .. inner) .. margin or ""
  return isObject and "{" .. body .. "}" or "[" .. body .. "]"
end

---@param value any
---@param style? gtrun.json.Style
---@return string
function json.encode(value, style)
  style = style or {}
  return encode(value, style, style.indent and "\n" or "")
end

return json
