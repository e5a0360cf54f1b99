-- The lua-utf8 package, on Lua's own utf8 library. Scripts often store it in the global `utf8`.

local errors = require("gtrun.base.errors")

local concat, ipairs, tonumber = table.concat, ipairs, tonumber
local max, min = math.max, math.min
local stock = require("utf8")
local char, codepoint, len, offset = stock.char, stock.codepoint, stock.len, stock.offset

local M = {
  char = char,
  charpattern = stock.charpattern,
  codepoint = codepoint,
  codes = stock.codes,
  len = len,
  offset = offset,
}

---@param text string
---@return integer count of characters
local function validLength(text)
  local count, bad = len(text)
  if not count then
    errors.raise("lua-utf8: byte %d does not start a valid UTF-8 character", bad)
  end
  return count or 0
end

---@param text string
---@param position? integer
---@return integer? position
---@return integer? code
local function found(text, position)
  if not position or position > #text then
    return nil
  elseif not len(text, position, position) then
    errors.raise("lua-utf8: byte %d does not start a valid UTF-8 character", position)
  end
  return position, codepoint(text, position)
end

---An iterator: `for position, code in utf8.next, text do`.
---@param text string
---@param from? integer a byte position; without one, the first character is next
---@param steps? integer 1 by default; may be negative
---@return integer? position
---@return integer? code
function M.next(text, from, steps)
  if not from then
    return found(text, offset(text, (steps or 0) + 1))
  elseif from > #text + 1 then
    return nil
  end
  steps = steps or 1
  local position = offset(text, steps > 0 and steps + 1 or steps, from)
  if steps == 1 and from <= #text and #char(codepoint(text, from)) ~= position - from then
    validLength(text) -- offset has passed over stray continuation bytes
  end
  return found(text, position)
end

---`(text, [from,] n)`: the n-th character, counting from a byte position.
---@param text string
---@param from? integer
---@param n? integer
---@return integer? position
---@return integer? code
function M.charpos(text, from, n)
  return found(text, n and offset(text, n, from) or not n and offset(text, from or 1) or nil)
end

---@param text string
---@param first integer in characters, as for string.sub
---@param last integer
---@return integer first in bytes
---@return integer last
local function span(text, first, last)
  local count = validLength(text)
  first = min(max(first < 0 and count + first + 1 or first, 1), count + 1)
  last = max(min(last < 0 and count + last + 1 or last, count), first - 1)
  return offset(text, first), offset(text, last + 1) - 1
end

---@param text string
---@param first integer
---@param last? integer
---@return string
function M.sub(text, first, last)
  return text:sub(span(text, first, last or -1))
end

---@param text string
---@param first? integer
---@param last? integer
---@return integer ... codes
function M.byte(text, first, last)
  return codepoint(text, span(text, first or 1, last or first or 1))
end

---@param text string
---@return string
function M.reverse(text)
  local characters, place = {}, validLength(text)
  for character in text:gmatch(M.charpattern) do
    characters[place], place = character, place - 1
  end
  return concat(characters)
end

---`(text, [before,] addition)`
---@param text string
---@param before any
---@param addition? string
---@return string
function M.insert(text, before, addition)
  if not addition then
    return text .. before
  end
  local position = span(text, before, -1)
  return text:sub(1, position - 1) .. addition .. text:sub(position)
end

---@param text string
---@param first? integer the last character by default
---@param last? integer
---@return string
function M.remove(text, first, last)
  local from, to = span(text, first or -1, last or -1)
  return text:sub(1, from - 1) .. text:sub(to + 1)
end

---@param text string
---@return boolean
function M.isvalid(text)
  return len(text) ~= nil
end

local ESCAPES =
  { { "^x{(%x+)}()", 16 }, { "^x(%x+)()", 16 }, { "^u?{(%d+)}()", 10 }, { "^u?(%d+)()", 10 } }

---@param text string with escapes such as %123, %u{123} and %xABC
---@return string
function M.escape(text)
  return (
    text:gsub("%%(.[^%%]*)", function(rest)
      for _, escape in ipairs(ESCAPES) do
        local digits, after = rest:match(escape[1])
        if digits then
          return char(tonumber(digits, escape[2]) --[[@as integer]]) .. rest:sub(after)
        end
      end
      return rest
    end)
  )
end

for name in
  ("find match gmatch gsub lower upper title fold ncasecmp width widthindex"):gmatch("%S+")
do
  M[name] = function(...) -- the rest of the package works without the system's tables
    return require("lua-utf8.text")[name](...)
  end
end

return M
