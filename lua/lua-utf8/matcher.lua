-- Lua's patterns over code points. A pattern becomes a chain of steps, each a function that takes
-- a position and gives the position after the whole match, or nil.

local errors = require("gtrun.base.errors")
local unicode = require("gtrun.base.native")("unicode", "the C library's headers")

local byte, char, codepoint, ipairs = string.byte, utf8.char, utf8.codepoint, ipairs

local CLASSES = { a = "alpha", c = "cntrl", d = "digit", g = "graph", l = "lower", p = "punct" }
CLASSES.s, CLASSES.u, CLASSES.w, CLASSES.x = "space", "upper", "alnum", "xdigit"

-- Unicode counts the spaces that forbid a line break as white space; the C library does not.
local FIXED_SPACES = { [0x85] = true, [0xA0] = true, [0x2007] = true, [0x202F] = true }

---@alias utf8.Test fun(code: integer): boolean
---@alias utf8.Step fun(state: utf8.State, at: integer): integer?

---@class utf8.State
---@field codes integer[]
---@field from integer[] where each capture starts
---@field to integer[] the position after each capture

---@class utf8.Pattern
---@field run utf8.Step
---@field anchored boolean
---@field captures ("open"|"text"|"position")[]

---@param low integer
---@param high integer
---@return utf8.Test
local function between(low, high)
  return function(code)
    return code >= low and code <= high
  end
end

---@param symbol string what follows a "%"
---@return utf8.Test
local function escaped(symbol)
  local class, wanted = CLASSES[symbol:lower()], symbol == symbol:lower()
  if not class then
    return between(codepoint(symbol), codepoint(symbol))
  end
  return function(code)
    if FIXED_SPACES[code] and (class == "space" or class == "punct" or class == "graph") then
      return (class == "space") == wanted
    end
    return unicode.is(code, class) == wanted
  end
end

---@param symbols string[]
---@param at integer
---@param missing string
---@return string
local function need(symbols, at, missing)
  return symbols[at] or errors.raise("lua-utf8: malformed pattern (missing %s)", missing) --[[@as string]]
end

---@param symbols string[]
---@param at integer just after the "["
---@return utf8.Test
---@return integer after the "]"
local function readSet(symbols, at)
  local tests, wanted = {}, symbols[at] ~= "^"
  at = wanted and at or at + 1
  repeat
    local symbol = need(symbols, at, "']'")
    if symbol == "%" then
      tests[#tests + 1], at = escaped(need(symbols, at + 1, "']'")), at + 2
    elseif symbols[at + 1] == "-" and need(symbols, at + 2, "']'") ~= "]" then
      tests[#tests + 1], at = between(codepoint(symbol), codepoint(symbols[at + 2])), at + 3
    else
      tests[#tests + 1], at = between(codepoint(symbol), codepoint(symbol)), at + 1
    end
  until symbols[at] == "]"
  return function(code)
    for _, test in ipairs(tests) do
      if test(code) then
        return wanted
      end
    end
    return not wanted
  end,
    at + 1
end

---@param symbols string[]
---@param at integer
---@return utf8.Test
---@return integer after
local function readSingle(symbols, at)
  local symbol = symbols[at]
  if symbol == "[" then
    return readSet(symbols, at + 1)
  elseif symbol == "%" then
    return escaped(need(symbols, at + 1, "a character after '%'")), at + 2
  elseif symbol == "." then
    return between(0, math.maxinteger), at + 1
  end
  return between(codepoint(symbol), codepoint(symbol)), at + 1
end

---@param test utf8.Test
---@param least integer
---@param most number
---@param rest utf8.Step
---@return utf8.Step
local function longest(test, least, most, rest)
  return function(state, at)
    local codes, count = state.codes, 0
    while count < most and codes[at + count] and test(codes[at + count]) do
      count = count + 1
    end
    for taken = count, least, -1 do
      local after = rest(state, at + taken)
      if after then
        return after
      end
    end
  end
end

---@param test utf8.Test
---@param rest utf8.Step
---@return utf8.Step
local function shortest(test, rest)
  return function(state, at)
    local codes, after = state.codes, rest(state, at)
    while not after and codes[at] and test(codes[at]) do
      at = at + 1
      after = rest(state, at)
    end
    return after
  end
end

---@param opening integer
---@param closing integer
---@param rest utf8.Step
---@return utf8.Step
local function balanced(opening, closing, rest)
  return function(state, at)
    local codes, depth = state.codes, 1
    for i = at + 1, codes[at] == opening and #codes or 0 do
      depth = depth + (codes[i] == closing and -1 or codes[i] == opening and 1 or 0)
      if depth == 0 then
        return rest(state, i + 1)
      end
    end
  end
end

---@param test utf8.Test
---@param rest utf8.Step
---@return utf8.Step
local function frontier(test, rest)
  return function(state, at)
    if not test(state.codes[at - 1] or 0) and test(state.codes[at] or 0) then
      return rest(state, at)
    end
  end
end

---@param index integer of a capture
---@param rest utf8.Step
---@return utf8.Step
local function again(index, rest)
  return function(state, at)
    local codes, from = state.codes, state.from[index]
    for i = from, state.to[index] - 1 do
      if codes[i] ~= codes[at + i - from] then
        return nil
      end
    end
    return rest(state, at + state.to[index] - from)
  end
end

---@param side "from"|"to"
---@param index integer of a capture
---@param rest utf8.Step
---@return utf8.Step
local function mark(side, index, rest)
  return function(state, at)
    state[side][index] = at
    return rest(state, at)
  end
end

---@param captures string[]
---@return integer? index of the innermost one that is open
local function lastOpen(captures)
  for index = #captures, 1, -1 do
    if captures[index] == "open" then
      return index
    end
  end
end

local REPEATS = { ["*"] = { 0, math.huge }, ["+"] = { 1, math.huge }, ["?"] = { 0, 1 } }

---@param symbols string[]
---@param at integer
---@param captures string[]
---@return utf8.Step
local function chain(symbols, at, captures)
  local symbol, following = symbols[at], symbols[at + 1]
  if not symbol or symbol == "$" and not following then
    return function(state, position)
      return not (symbol and state.codes[position]) and position or nil
    end
  elseif symbol == "(" then
    local index = #captures + 1
    captures[index] = following == ")" and "position" or "open"
    return mark("from", index, chain(symbols, at + (following == ")" and 2 or 1), captures))
  elseif symbol == ")" then
    local index = lastOpen(captures) or errors.raise("lua-utf8: malformed pattern (missing '(')")
    ---@cast index integer
    captures[index] = "text"
    return mark("to", index, chain(symbols, at + 1, captures))
  elseif symbol == "%" and following == "b" then
    local closing = codepoint(need(symbols, at + 3, "the characters after '%b'"))
    return balanced(codepoint(symbols[at + 2]), closing, chain(symbols, at + 4, captures))
  elseif symbol == "%" and following == "f" then
    if symbols[at + 2] ~= "[" then
      errors.raise("lua-utf8: malformed pattern (missing '[' after '%%f')")
    end
    local test, after = readSet(symbols, at + 3)
    return frontier(test, chain(symbols, after, captures))
  elseif symbol == "%" and following and following:find("^%d") then
    local index = byte(following) - byte("0")
    if captures[index] ~= "text" then
      errors.raise("lua-utf8: %%%d in the pattern is not a finished capture", index)
    end
    return again(index, chain(symbols, at + 2, captures))
  end
  local test, after = readSingle(symbols, at)
  if symbols[after] == "-" then
    return shortest(test, chain(symbols, after + 1, captures))
  end
  local range = REPEATS[symbols[after]]
  local rest = chain(symbols, range and after + 1 or after, captures)
  return longest(test, range and range[1] or 1, range and range[2] or 1, rest)
end

---@param codes integer[] of a pattern
---@return utf8.Pattern
return function(codes)
  local symbols, captures = {}, {}
  for i, code in ipairs(codes) do
    symbols[i] = char(code)
  end
  local anchored = symbols[1] == "^"
  local run = chain(symbols, anchored and 2 or 1, captures)
  if lastOpen(captures) then
    errors.raise("lua-utf8: malformed pattern (missing ')')")
  end
  return { run = run, anchored = anchored, captures = captures }
end
