-- Rewrites each chain of `..` in a script's text as a call, on the same lines:
--
--   "n" .. t.size .. x      becomes      ((~"")("n" , t.size , x,"0,,.size,x"))
--
-- The last argument describes the chain, for error messages: how many lines further down its last
-- `..` is, and then for each operand the variable or field that it names. joins.lua runs the call.
--
-- The text is known to compile, so a whole parser is not needed. A chain's operands hold only
-- brackets and the operators that bind more tightly than `..`; any other token ends it.

local assert, select, tonumber = assert, select, tonumber
local byte, find, gsub, match, sub = string.byte, string.find, string.gsub, string.match, string.sub
local concat, sort = table.concat, table.sort

-- What a token is to a chain. LITERAL is a value that cannot be called or indexed. TILDE binds more
-- tightly than `..` only where it has one operand.
local NAME, LITERAL, TEXT, OPEN, CLOSE, TIGHTER, TILDE, JOIN, BOUNDARY = 1, 2, 3, 4, 5, 6, 7, 8, 9
local FUNCTION, BLOCK, END = 10, 11, 12

local KINDS = {}
for kind, tokens in pairs({
  [LITERAL] = "nil true false ...",
  [OPEN] = "( [ {",
  [CLOSE] = ") ] }",
  [TIGHTER] = ". : + - * / % ^ # not",
  [TILDE] = "~",
  [JOIN] = "..",
  [BOUNDARY] = "and break else elseif for goto in local or repeat return then until while",
  [FUNCTION] = "function",
  [BLOCK] = "do if",
  [END] = "end",
}) do
  for token in tokens:gmatch("%S+") do
    KINDS[token] = kind
  end
end

-- Lua's own classes of characters, which unlike %a and %s do not depend on the locale.
local WORD, TOKEN = "^[A-Za-z_][A-Za-z0-9_]*", "[^ \t\n\v\f\r]"

---@param text string
---@param at integer
---@return integer? last of the long bracket that opens there
local function longBracket(text, at)
  local level = match(text, "^%[(=*)%[", at)
  return level and select(2, find(text, "]" .. level .. "]", at + #level + 2, true))
end

---@param text string
---@param at integer where a token or a comment starts
---@return integer last
---@return integer? kind nil for a comment
local function scan(text, at)
  local word = match(text, WORD, at)
  if word then
    return at + #word - 1, KINDS[word] or NAME
  end
  local first = sub(text, at, at)
  if first == '"' or first == "'" then
    repeat
      at = find(text, first == '"' and '["\\]' or "['\\]", at + 1) --[[@as integer]]
      local escape = byte(text, at) == 92
      at = escape and at + 1 or at
    until not escape
    return at, TEXT
  elseif find(text, "^%-%-", at) then
    return longBracket(text, at + 2) or find(text, "[\r\n]", at) or #text
  elseif first == "[" and longBracket(text, at) then
    return assert(longBracket(text, at)), TEXT
  elseif find(text, "^%.?%d", at) then
    local exponent = find(text, "^0[xX]", at) and "[pP]" or "[eE]"
    word = match(text, "^[%x.xX]*" .. exponent .. "[+-]%d+", at) or match(text, "^[%w.]+", at)
    return at + #word - 1, LITERAL
  end
  word = match(text, "^%.%.%.?", at) or match(text, "^::", at) or match(text, "^~=", at) or first
  return at + #word - 1, KINDS[word] or BOUNDARY
end

---@param text string
---@return integer count of line ends, of which \r\n and \n\r are one each
local function countLines(text)
  local count = 0
  gsub(text, "[\r\n]+", function(ends)
    count = count + #gsub(gsub(ends, "\r\n", "."), "\n\r", ".")
  end)
  return count
end

---@param operand string
---@return string name as Lua's messages would have it: a variable's, a dot and a field's, or none
local function nameOf(operand)
  while find(operand, "^%b()$") do
    operand = match(operand, "^%(%s*(.-)%s*%)$")
  end
  if match(operand, WORD) == operand then
    return KINDS[operand] and "" or operand
  end
  local path = gsub(gsub(gsub(operand, "%b()", "_"), "%b[]", "_"), "%s*([.:])%s*", "%1")
  if find(path, "[^%w_.:]") then
    return ""
  end
  local key = match(operand, "%[%s*(%d+)%s*%]$")
  local field = match(operand, "%.%s*([%a_][%w_]*)$")
    or select(2, match(operand, "%[%s*(['\"])([%w_ ]+)%1%s*%]$"))
    or key and tonumber(key) < 256 and "integer index"
    or find(operand, "%]$") and "?"
  return field and "." .. field or ""
end

---The expression in hand at one depth of brackets or blocks.
---@class gt.joins.Run
---@field start? integer where its first operand starts
---@field first? integer where the operand in hand starts
---@field last? integer and where that ends so far
---@field ending? "prefix"|"literal" what it ends in, if it could end here; only a prefix can be called
---@field joins? integer[] where each `..` is
---@field names? string[] of the operands before the one in hand
---@field variable? boolean whether any operand is more than a string
---@field closesAs? "prefix"|"literal" what these brackets are to the run outside; nil for a statement
---@field outer? gt.joins.Run

---@param text string Lua that compiles
---@return string text
return function(text)
  local edits = {}

  ---@param at integer
  ---@param piece string goes before that position, and after any piece that closes a chain there
  ---@param removed integer
  ---@param closing? boolean
  local function edit(at, piece, removed, closing)
    edits[#edits + 1] =
      { at = at, piece = piece, removed = removed, rank = 2 * at - (closing and 1 or 0) }
  end

  ---@param run gt.joins.Run
  local function endOperand(run)
    run.names[#run.names + 1] = nameOf(sub(text, run.first, run.last))
    run.first, run.ending = nil, nil
  end

  ---@param run gt.joins.Run
  ---@param beforeParenthesis? boolean the next statement starts with one, and must not call this
  local function finish(run, beforeParenthesis)
    local joins = run.joins
    if joins and run.variable then
      endOperand(run)
      edit(run.start, '((~"")(', 0)
      for i = 1, #joins do
        edit(joins[i], ",", 2)
      end
      local description = countLines(sub(text, run.start, joins[#joins]))
        .. ","
        .. concat(run.names, ",")
      edit(run.last + 1, ',"' .. description .. (beforeParenthesis and '"));' or '"))'), 0, true)
    end
    run.start, run.first, run.ending, run.joins, run.variable = nil, nil, nil, nil, nil
  end

  local run, at = {}, find(text, TOKEN)
  while at do
    local last, kind = scan(text, at)
    local first = sub(text, at, at)
    if kind == TILDE then
      kind = run.ending and BOUNDARY or TIGHTER
    end
    if kind == JOIN then
      if not run.joins then
        run.joins, run.names = {}, {}
      end
      run.joins[#run.joins + 1] = at
      endOperand(run)
    elseif kind == BOUNDARY or kind == BLOCK then
      finish(run)
      run = kind == BLOCK and { outer = run } or run
    elseif kind == CLOSE or kind == END then
      finish(run)
      run.outer.last, run.outer.ending = last, run.closesAs
      run = run.outer
    elseif kind then
      local startsValue = kind == NAME or kind == LITERAL or kind == FUNCTION
      if run.ending and startsValue or run.ending == "literal" and first == "(" then
        finish(run, first == "(") -- the next statement has begun
      end
      local isArgument = run.ending == "prefix"
      run.start, run.first, run.last = run.start or at, run.first or at, last
      run.variable = run.variable or kind ~= TEXT
      if kind == OPEN or kind == FUNCTION then
        local isLiteral = kind == FUNCTION or first == "{" and not isArgument
        run = { outer = run, closesAs = isLiteral and "literal" or "prefix" }
      elseif kind == NAME or kind == TEXT and isArgument then
        run.ending = "prefix"
      else
        run.ending = (kind == LITERAL or kind == TEXT) and "literal" or nil
      end
    end
    at = find(text, TOKEN, last + 1)
  end
  finish(run)

  sort(edits, function(a, b)
    return a.rank < b.rank
  end)
  local pieces, from = {}, 1
  for i = 1, #edits do
    pieces[i] = sub(text, from, edits[i].at - 1) .. edits[i].piece
    from = edits[i].at + edits[i].removed
  end
  return concat(pieces) .. sub(text, from)
end
