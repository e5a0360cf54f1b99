-- The grammar of the part of Jinja that chat templates use. A template becomes a list of nodes: a
-- text is a string, and any other node a table with its kind as `tag`.

local found, lpeg = pcall(require, "lpeg")
if not found then
  local message =
    "chat templates need LPeg for Lua 5.4 (on Debian and Ubuntu: apt install lua-lpeg)"
  require("gtrun.base.errors").raise(message)
end
local json = require("gtrun.base.json")

local C, Cc, Cg, Cp, Cs, Ct = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cp, lpeg.Cs, lpeg.Ct
local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V

-- Words and literals. Each takes the space after it.

local space, digit = S(" \t\r\n") ^ 0, R("09")
local letter = R("az", "AZ", "__")
local word = letter * (letter + digit) ^ 0

local function symbol(pattern)
  return P(pattern) * space
end

local function keyword(...)
  local any = P(false)
  for _, spelling in ipairs({ ... }) do
    any = any + P(spelling) * -(letter + digit)
  end
  return any * space
end

local function node(tag, pattern)
  return Ct(Cg(Cc(tag), "tag") * pattern)
end

local function listOf(item)
  return (item * (symbol(",") * item) ^ 0 * symbol(",") ^ -1) ^ -1
end

local name = symbol(C(word))
local variable = -keyword("and", "or", "not", "in", "is", "if", "else") * name

local ESCAPES = { n = "\n", t = "\t", r = "\r", a = "\a", b = "\b", f = "\f", v = "\v" }
ESCAPES["0"], ESCAPES["\n"], ESCAPES["\\"], ESCAPES["'"], ESCAPES['"'] = "\0", "", "\\", "'", '"'
local hex2 = R("09", "af", "AF") * R("09", "af", "AF")
local code = "x" * C(hex2) + "u" * C(hex2 * hex2) + "U" * C(hex2 * hex2 * hex2 * hex2)
local escape = ("\\" * code)
    / function(digits)
      return utf8.char(tonumber(digits, 16) & 0x7fffffff)
    end
  + ("\\" * C(1)) / ESCAPES

local function quoted(mark)
  return mark * Cs((escape + (1 - P(mark))) ^ 0) * mark * space
end

local number = digit ^ 1 * ("." * digit ^ 1) ^ -1 * (S("eE") * S("+-") ^ -1 * digit ^ 1) ^ -1
local constant = Ct((quoted("'") + quoted('"')) ^ 1) / table.concat
  + symbol(number / tonumber)
  + keyword("true", "True") * Cc(true)
  + keyword("false", "False") * Cc(false)
  + keyword("none", "None") * Cc(json.null)

-- Expressions. An operator or suffix is parsed without its left operand, which `chain` puts in.

local function chain(first, following)
  return Ct(first * following ^ 0)
    / function(links)
      local result = links[1]
      for i = 2, #links do
        table.insert(links[i], 1, result)
        result = links[i]
      end
      return result
    end
end

local function binary(operator, operand)
  return chain(operand, node("binary", Cg(operator, "operator") * space * operand))
end

local expression, ABSENT = V("expression"), Cc({ tag = "absent" })
local named = Ct(Cg(name, "name") * symbol("=" * -P("=")) * expression)
local arguments = symbol("(") * Ct(listOf(named + Ct(expression))) * symbol(")")
local bound = expression + ABSENT
local tagEnd = S("+-") ^ -1 * (P("%}") + "}}")
local comparison = C(P("==") + "!=" + "<=" + ">=" + "<" + ">") * space
  + keyword("in") * Cc("in")
  + keyword("not") * keyword("in") * Cc("not in")

local expressions = P({
  "expression",
  expression = chain(
    V("disjunction"),
    node("choice", keyword("if") * V("disjunction") * (keyword("else") * expression + ABSENT))
  ),
  disjunction = chain(V("conjunction"), node("or", keyword("or") * V("conjunction"))),
  conjunction = chain(V("negation"), node("and", keyword("and") * V("negation"))),
  negation = node("not", keyword("not") * V("negation")) + V("comparison"),
  comparison = Ct(V("sum") * (comparison * V("sum")) ^ 0) / function(links)
    links.tag = "comparison"
    return links[2] and links or links[1]
  end,
  sum = binary(-tagEnd * C(S("+-")), V("joined")),
  joined = binary(C("~"), V("product")),
  product = binary(-tagEnd * C(P("//") + S("*/%") * -P("*")), V("power")),
  power = binary(C("**"), V("filtered")),
  filtered = chain(V("signed"), V("filter") + V("test")),
  filter = node("filter", symbol("|") * Cg(name, "name") * (arguments + Ct(true))),
  test = node(
    "test",
    keyword("is")
      * Cg(keyword("not") * Cc(true) + Cc(false), "negated")
      * Cg(name, "name")
      * (arguments + Ct(Ct(V("suffixed")) ^ -1))
  ),
  signed = node("minus", -tagEnd * symbol("-") * V("signed")) + V("suffixed"),
  suffixed = chain(V("primary"), V("suffix")),
  suffix = node("attribute", symbol(".") * node("constant", name + symbol(digit ^ 1 / tonumber)))
    + node("item", symbol("[") * expression * symbol("]"))
    + node(
      "slice",
      symbol("[") * bound * symbol(":") * bound * (symbol(":") * bound + ABSENT) * symbol("]")
    )
    + node("call", arguments),
  primary = node("constant", constant)
    + node("variable", variable)
    + node("list", symbol("[") * listOf(expression) * symbol("]"))
    + node("dict", symbol("{") * listOf(expression * symbol(":") * expression) * symbol("}"))
    + symbol("(")
      * (expression * (symbol(",") * Cc(true) * Ct(listOf(expression))) ^ -1 + Cc())
      / function(first, _, others)
        return (others or first == nil) and { tag = "list", first, table.unpack(others or {}) }
          or first
      end
      * symbol(")"),
})

-- Tags.

local targets = symbol("(") ^ -1 * Ct(variable * (symbol(",") * variable) ^ 0) * symbol(")") ^ -1
local parameter = Ct(Cg(name, "name") * (symbol("=") * expressions) ^ -1)
local statement = node("if", keyword("if") * expressions)
  + node("elif", keyword("elif") * expressions)
  + node("for", keyword("for") * targets * keyword("in") * expressions)
  + node(
    "set",
    keyword("set")
      * (Ct(variable) * symbol(".") * Cg(name, "field") + targets)
      * (symbol("=") * expressions) ^ -1
  )
  + node("macro", keyword("macro") * name * symbol("(") * Ct(listOf(parameter)) * symbol(")"))
  + Ct(Cg(name, "tag"))
local tag = "{{" * C(S("+-") ^ -1) * space * node("output", expressions) * C(P("-") ^ -1) * "}}"
  + "{%" * C(S("+-") ^ -1) * space * statement * C(S("+-") ^ -1) * "%}"
  + "{#"
    * C(S("+-") ^ -1)
    * node("comment", (1 - S("+-") ^ -1 * "#}") ^ 0)
    * C(S("+-") ^ -1)
    * "#}"
tag = tag * Cp()

---The tags that may end each kind of block.
local ENDS = {
  ["if"] = { elif = true, ["else"] = true, endif = true },
  ["for"] = { ["else"] = true, endfor = true },
  set = { endset = true },
  macro = { endmacro = true },
  generation = { endgeneration = true },
}
local SIMPLE = { output = true, set = true, ["break"] = true, continue = true, comment = true }

---Cuts a template into texts and tags. As transformers has Jinja do, a line that holds only a
---statement or a comment leaves neither its indent nor its line feed.
---@param source string
---@param fail fun(line: integer, message: string)
---@return (string|table)[] items
local function scan(source, fail)
  local items, at, line = {}, 1, 1
  while true do
    local start = source:find("{[{%%#]", at)
    local text = source:sub(at, (start or 0) - 1)
    if not start then
      items[#items + 1] = text
      return items
    end
    line = line + select(2, text:gsub("\n", ""))
    local before, item, after, stop = tag:match(source, start)
    if not before then
      local shown = source:match("^.-[%%}]}", start) or source:sub(start)
      fail(line, ("cannot parse %s; it is malformed, or not implemented"):format(shown:sub(1, 80)))
    end
    local indent = text:match("\n()[ \t]*$")
      or (at == 1 or source:byte(at - 1) == 10) and text:match("^()[ \t]*$")
    if before == "-" then
      text = text:match("^.*%S") or ""
    elseif before == "" and item.tag ~= "output" and indent then
      text = text:sub(1, indent - 1)
    end
    items[#items + 1], items[#items + 2], item.line = text, item, line
    at = after == "-" and source:match("^%s*()", stop)
      or after == "" and item.tag ~= "output" and source:match("^\n()", stop)
      or stop
    line = line + select(2, source:sub(start, at - 1):gsub("\n", ""))
  end
end

---@param source string
---@param fail fun(line: integer, message: string) raises
---@return (string|table)[] body in which a block has its own `body`, and perhaps an `otherwise`
return function(source, fail)
  local items, position = scan(source:gsub("\r\n?", "\n"):gsub("\n$", ""), fail), 0
  local readBlock

  ---@param opener? table
  ---@return table body
  ---@return any closer
  local function readBody(opener)
    local body = {}
    while position < #items do
      position = position + 1
      local item = items[position]
      if opener and ENDS[opener.tag][item.tag] then
        return body, item
      elseif ENDS[item.tag] and not (item.tag == "set" and item[2]) then
        readBlock(item)
      elseif type(item) == "table" and not SIMPLE[item.tag] then
        fail(item.line, ("the tag '%s' is out of place, or not implemented"):format(item.tag))
      end
      body[#body + 1] = item ~= "" and item.tag ~= "comment" and item or nil
    end
    return body, opener and fail(opener.line, ("this '%s' has no end"):format(opener.tag))
  end

  function readBlock(opener)
    local closer
    opener.body, closer = readBody(opener)
    if closer.tag == "elif" then
      closer.tag, opener.otherwise = "if", { closer }
      readBlock(closer)
    elseif closer.tag == "else" then
      opener.otherwise, closer = readBody(opener)
      if closer.tag ~= "end" .. opener.tag then
        fail(closer.line, ("the tag '%s' is out of place"):format(closer.tag))
      end
    end
  end

  return (readBody())
end
