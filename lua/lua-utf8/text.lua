-- The functions of lua-utf8 that need Unicode's tables: patterns, case and width.

local compile = require("lua-utf8.matcher")
local errors = require("gtrun.base.errors")
local unicode = require("gtrun.base.native")("unicode", "the C library's headers")

local ipairs, tonumber, tostring, type = ipairs, tonumber, tostring, type
local concat, max, unpack = table.concat, math.max, table.unpack
local stock = require("utf8")

local M = {}

---@class utf8.Subject : utf8.State
---@field text string
---@field starts integer[] the byte position of each character, and of the end

---@param text any
---@return utf8.Subject
local function decode(text)
  if type(text) ~= "string" and type(text) ~= "number" then
    errors.raise("lua-utf8: expected a string, got %s", errors.describe(text))
  end
  text = tostring(text)
  local count, bad = stock.len(text)
  if not count then
    errors.raise("lua-utf8: byte %d does not start a valid UTF-8 character", bad)
  end
  local codes, starts = {}, {}
  for position, code in stock.codes(text) do
    codes[#codes + 1], starts[#starts + 1] = code, position
  end
  starts[#starts + 1] = #text + 1
  return { text = text, codes = codes, starts = starts, from = {}, to = {} }
end

---@type table<string, utf8.Pattern> emptied by the collector
local compiled = setmetatable({}, { __mode = "v" })

---@param source string
---@return utf8.Pattern
local function patternOf(source)
  local pattern = compiled[source] or compile(decode(source).codes)
  compiled[source] = pattern
  return pattern
end

---@param subject utf8.Subject
---@param first integer
---@param after integer
---@return string
local function piece(subject, first, after)
  return subject.text:sub(subject.starts[first], subject.starts[after] - 1)
end

---@param subject utf8.Subject
---@param pattern utf8.Pattern
---@param whole? string the result if the pattern has no captures
---@return any[]
local function capturesOf(subject, pattern, whole)
  ---@type any[]
  local values = { whole }
  for i, kind in ipairs(pattern.captures) do
    values[i] = kind == "text" and piece(subject, subject.from[i], subject.to[i]) or subject.from[i]
  end
  return values
end

---@param subject utf8.Subject
---@param pattern utf8.Pattern
---@param start integer
---@param lastEnd? integer a match may not end where the one before it did
---@return integer? first
---@return integer after
local function search(subject, pattern, start, lastEnd)
  local limit = #subject.starts
  for first = start, pattern.anchored and math.min(start, limit) or limit do
    local after = pattern.run(subject, first)
    if after and after ~= lastEnd then
      return first, after
    end
  end
  return nil, 0
end

---@param subject utf8.Subject
---@param start? integer may count from the end
---@return integer
local function startOf(subject, start)
  start = math.floor(start or 1)
  return max(start < 0 and #subject.starts + start or start, 1)
end

---@param text string
---@param source string
---@param start? integer
---@param plain? boolean
---@return any ... as string.find, in characters
function M.find(text, source, start, plain)
  local subject, pattern = decode(text), patternOf(plain and source:gsub("%p", "%%%0") or source)
  local first, after = search(subject, pattern, startOf(subject, start))
  if not first then
    return nil
  end
  return first, after - 1, unpack(capturesOf(subject, pattern))
end

---@param text string
---@param source string
---@param start? integer
---@return any ... as string.match
function M.match(text, source, start)
  local subject, pattern = decode(text), patternOf(source)
  local first, after = search(subject, pattern, startOf(subject, start))
  if not first then
    return nil
  end
  return unpack(capturesOf(subject, pattern, piece(subject, first, after)))
end

---@param text string
---@param source string
---@return function iterator as string.gmatch
function M.gmatch(text, source)
  local subject, lastEnd = decode(text), nil
  local pattern = patternOf(type(source) == "string" and source:gsub("^%^", "%%^") or source)
  return function()
    local first, after = search(subject, pattern, lastEnd or 1, lastEnd)
    if first then
      lastEnd = after
      return unpack(capturesOf(subject, pattern, piece(subject, first, after)))
    end
  end
end

---@param replacement any
---@param whole string
---@param captures any[]
---@return string|number
local function substitute(replacement, whole, captures)
  local value
  if type(replacement) == "function" then
    value = replacement(unpack(captures))
  elseif type(replacement) == "table" then
    value = replacement[captures[1]]
  elseif type(replacement) == "string" or type(replacement) == "number" then
    value = tostring(replacement):gsub("%%(.)", function(symbol)
      local index = tonumber(symbol)
      return not index and symbol
        or index == 0 and whole
        or captures[index]
        or errors.raise("lua-utf8: the pattern has no capture %%%d", index)
    end)
  else
    errors.raise("lua-utf8: cannot replace with %s", errors.describe(replacement))
  end
  if value and type(value) ~= "string" and type(value) ~= "number" then
    errors.raise("lua-utf8: cannot replace with %s", errors.describe(value))
  end
  return value or whole
end

---@param text string
---@param source string
---@param replacement string|table|function
---@param limit? integer
---@return string
---@return integer count as string.gsub
function M.gsub(text, source, replacement, limit)
  local subject, pattern = decode(text), patternOf(source)
  local parts, count, lastEnd = {}, 0, nil
  while count < (limit or math.huge) and not (pattern.anchored and lastEnd) do
    local first, after = search(subject, pattern, lastEnd or 1, lastEnd)
    if not first then
      break
    end
    local whole = piece(subject, first, after)
    parts[#parts + 1] = piece(subject, lastEnd or 1, first)
    parts[#parts + 1] = substitute(replacement, whole, capturesOf(subject, pattern, whole))
    count, lastEnd = count + 1, after
  end
  return concat(parts) .. piece(subject, lastEnd or 1, #subject.starts), count
end

---@param map fun(code: integer): integer
---@return fun(text: string|integer): string|integer convert a string, or one code point
local function recasing(map)
  return function(text)
    if type(text) == "number" then
      return map(text)
    end
    local characters = {}
    for i, code in ipairs(decode(text).codes) do
      characters[i] = stock.char(map(code))
    end
    return concat(characters)
  end
end

---@param code integer
---@return integer folded the same for all cases of a letter
local function fold(code)
  return unicode.lower(unicode.upper(code))
end

M.lower, M.upper, M.fold = recasing(unicode.lower), recasing(unicode.upper), recasing(fold)
M.title = M.upper

---@param a string
---@param b string
---@return integer order -1, 0 or 1, ignoring case
function M.ncasecmp(a, b)
  local left, right = decode(a).codes, decode(b).codes
  for i = 1, max(#left, #right) do
    local x, y = left[i] and fold(left[i]) or -1, right[i] and fold(right[i]) or -1
    if x ~= y then
      return x < y and -1 or 1
    end
  end
  return 0
end

---@param text string|integer
---@return integer columns that it takes on a terminal
function M.width(text)
  local total = 0
  for _, code in ipairs(type(text) == "number" and { text } or decode(text).codes) do
    total = total + max(unicode.width(code), 0)
  end
  return total
end

---@param text string
---@param column integer
---@return integer index of the character in that column, or the count if the text ends before it
---@return integer? offset of the column in the character, from 1
---@return integer? width of the character
function M.widthindex(text, column)
  local codes = decode(text).codes
  for index, code in ipairs(codes) do
    local width = max(unicode.width(code), 0)
    if column <= width then
      return index, column, width
    end
    column = column - width
  end
  return #codes
end

return M
