-- Makes `..` write whole floats as LuaJIT did, so that "epoch" .. 10 / 2 is "epoch5". Lua 5.4 has no
-- hook for it, so each operand `x` in a script's text becomes `("x"):__operand(x)`, on the same line.

local assert, error, select, numberType, tointeger =
  assert, error, select, math.type, math.tointeger
local byte, find, match, sub = string.byte, string.find, string.match, string.sub
local concat, sort = table.concat, table.sort

local joins = {}

---@param name string how the script spelt the operand, or "" if it is not a variable or field
---@param value any
---@return any value as an integer if it is a float that would be written with ".0"
function joins.operand(name, value)
  if not value and name ~= "" then -- Lua could no longer name it
    error(
      "attempt to concatenate a "
        .. (value == nil and "nil" or "boolean")
        .. " value ("
        .. name
        .. ")",
      2
    )
  elseif value and numberType(value) == "float" and value < 1e14 and value > -1e14 then
    return tointeger(value) or value
  end
  return value
end

-- What a token is to an operand of `..`, which holds only the operators that bind more tightly.
local VALUE, TEXT, OPEN, CLOSE, SUFFIX, TIGHTER, JOIN, BOUNDARY = 1, 2, 3, 4, 5, 6, 7, 8

local KINDS = { [".."] = JOIN, ["..."] = VALUE }
for kind, tokens in pairs({
  [OPEN] = "( [ {",
  [CLOSE] = ") ] }",
  [SUFFIX] = ". :",
  [TIGHTER] = "+ - * / % ^ # not",
  [BOUNDARY] = [[and break do else elseif end for function goto if in local or repeat return then
    until while]],
}) do
  for token in tokens:gmatch("%S+") do
    KINDS[token] = kind
  end
end

---@param text string
---@param at integer
---@return integer? last of the long bracket that opens there
local function longBracket(text, at)
  local level = match(text, "^%[(=*)%[", at)
  return level and select(2, find(text, "]" .. level .. "]", at + #level + 2, true))
end

---@param text string Lua that compiles
---@param at integer where a token or a comment starts
---@return integer last
---@return integer? kind nil for a comment
local function scan(text, at)
  local word = match(text, "^[%a_][%w_]*", at)
  if word then
    return at + #word - 1, KINDS[word] or VALUE
  end
  local first, second = sub(text, at, at), sub(text, at + 1, at + 1)
  if first == '"' or first == "'" then
    repeat
      at = find(text, first == '"' and '["\\]' or "['\\]", at + 1) --[[@as integer]]
      local escape = byte(text, at) == 92
      at = escape and at + 1 or at
    until not escape
    return at, TEXT
  elseif first == "-" and second == "-" then
    return longBracket(text, at + 2) or find(text, "[\r\n]", at) or #text
  elseif first == "[" and longBracket(text, at) then
    return assert(longBracket(text, at)), TEXT
  elseif find(text, "^%.?%d", at) then
    local exponent = find(text, "^0[xX]", at) and "[pP]" or "[eE]"
    word = match(text, "^[%w.]*" .. exponent .. "[+-]%d+", at) or match(text, "^[%w.]+", at)
    return at + #word - 1, VALUE
  end
  word = match(text, "^%.%.%.?", at) or match(text, "^::", at) or first
  return at + #word - 1, KINDS[word] or BOUNDARY
end

---The operand in hand at one depth of brackets.
---@class gt.joins.Run
---@field first? integer
---@field last? integer
---@field tokens integer
---@field complete? boolean whether it could end here
---@field joined? boolean whether a `..` is beside it
---@field outer? gt.joins.Run

---@param text string Lua that compiles
---@return string text
function joins.rewrite(text)
  local places, inserts = {}, {}
  local function insert(before, piece, closing)
    places[#places + 1] = before * 2 + (closing and 0 or 1)
    inserts[places[#places]] = piece
  end

  ---@param run gt.joins.Run
  local function finish(run)
    if run.joined and run.first and not (run.tokens == 1 and find(text, "^[\"'%[]", run.first)) then
      local name = match(sub(text, run.first, run.last), "^[%a_][%w_.]*$") or ""
      insert(run.first, '("' .. name .. '"):__operand(')
      insert(run.last + 1, ")", true)
    end
    run.first, run.complete, run.joined, run.tokens = nil, false, false, 0
  end

  local run, at = { tokens = 0 }, find(text, "%S")
  while at do
    local last, kind = scan(text, at)
    if kind == JOIN then
      run.joined = true
      finish(run)
      run.joined = true
    elseif kind == BOUNDARY then
      finish(run)
    elseif kind == CLOSE then
      finish(run)
      run = run.outer
      run.last, run.complete = last, true
    elseif kind then
      if kind == VALUE and run.complete then -- the next statement
        finish(run)
      end
      run.first, run.last, run.tokens = run.first or at, last, run.tokens + 1
      run.complete = kind == VALUE or kind == TEXT
      run = kind == OPEN and { tokens = 0, outer = run } or run
    end
    at = find(text, "%S", last + 1)
  end
  finish(run)

  sort(places)
  local pieces, from = {}, 1
  for i = 1, #places do
    local before = places[i] // 2
    pieces[i] = sub(text, from, before - 1) .. inserts[places[i]]
    from = before
  end
  return concat(pieces) .. sub(text, from)
end

return joins
