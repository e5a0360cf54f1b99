-- Renders the Jinja templates that chat models come with. A template sees only the variables that it
-- is given and the functions of library.lua; what is not implemented is refused by name.

local errors = require("gtrun.base.errors")
local json = require("gtrun.base.json")
local library = require("gt.pretrained.jinja.library")
local parse = require("gt.pretrained.jinja.parse")
local values = require("gt.pretrained.jinja.values")

local held, isTrue, text = values.held, values.isTrue, values.text

local jinja = {}

local LONGEST_REPEAT = 1 << 24

---Variables by name. What is set in a loop's turn or a macro stays there.
---@alias gt.jinja.Scope table<string, any>

local UNDEFINED = {} -- hides an outer variable

---@param outer gt.jinja.Scope
---@return gt.jinja.Scope
local function innerScope(outer)
  return setmetatable({}, { __index = outer })
end

---@param scope gt.jinja.Scope
---@param names string[]
---@param value any is unpacked if there are several names
local function assign(scope, names, value)
  local list = names[2] and values.items(value) or { value }
  if names[2] and #list ~= #names then
    values.fail("cannot unpack %s into %d variables", values.show(value), #names)
  end
  for i, name in ipairs(names) do
    scope[name] = list[i] == nil and UNDEFINED or list[i]
  end
end

---@type table<string, fun(node: table, scope: gt.jinja.Scope): any>
local EXPRESSIONS = {}

---@param node table
---@param scope gt.jinja.Scope
---@return any
local function evaluate(node, scope)
  return (EXPRESSIONS[node.tag](node, scope))
end

---@param callee function
---@param arguments table[] each with an expression, and perhaps a `name`
---@param scope gt.jinja.Scope
---@param ... any the value that a filter, test or method acts on
---@return any
local function call(callee, arguments, scope, ...)
  local list, offset, named = table.pack(...), select("#", ...), nil
  for _, argument in ipairs(arguments) do
    local value, place = evaluate(argument[1], scope), list.n + 1
    if argument.name and callee == library.functions.namespace then
      named = named or values.newDict()
      named[argument.name], value, place = held(value), named, 1
    elseif argument.name then
      local position = require("pl.tablex").find(library.NAMES[callee] or {}, argument.name)
      place = offset
        + (position or values.fail("the argument '%s' is not implemented", argument.name))
    end
    list[place], list.n = value, math.max(list.n, place)
  end
  return callee(table.unpack(list, 1, list.n))
end

-- stylua: ignore start
local ARITHMETIC = {
  ["+"] = function(a, b) return a + b end,
  ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end,
  ["/"] = function(a, b) return a / b end,
  ["//"] = function(a, b) return a // b end,
  ["%"] = function(a, b) return a % b end,
  ["**"] = function(a, b) return math.tointeger(a ^ b) or a ^ b end,
}

function EXPRESSIONS.absent() end
function EXPRESSIONS.constant(node) return node[1] end
function EXPRESSIONS.minus(node, scope) return -values.expect("number", evaluate(node[1], scope)) end
EXPRESSIONS["not"] = function(node, scope) return not isTrue(evaluate(node[1], scope)) end
-- stylua: ignore end

function EXPRESSIONS.variable(node, scope)
  local value = scope[node[1]]
  if value ~= UNDEFINED then
    return value
  end
end

function EXPRESSIONS.list(node, scope)
  local list = {}
  for i, item in ipairs(node) do
    list[i] = held(evaluate(item, scope))
  end
  return list
end

function EXPRESSIONS.dict(node, scope)
  local dict = values.newDict()
  for i = 1, #node, 2 do
    dict[held(evaluate(node[i], scope))] = held(evaluate(node[i + 1], scope))
  end
  return dict
end

function EXPRESSIONS.choice(node, scope)
  return evaluate(node[isTrue(evaluate(node[2], scope)) and 1 or 3], scope)
end

for tag, decisive in pairs({ ["and"] = false, ["or"] = true }) do
  EXPRESSIONS[tag] = function(node, scope)
    local first = evaluate(node[1], scope)
    if isTrue(first) == decisive then
      return first
    end
    return evaluate(node[2], scope)
  end
end

function EXPRESSIONS.comparison(node, scope)
  local left = evaluate(node[1], scope)
  for i = 2, #node, 2 do
    local right, negated = evaluate(node[i + 1], scope), node[i] == "not in"
    if library.tests[negated and "in" or node[i]](left, right) == negated then
      return false
    end
    left = right
  end
  return true
end

function EXPRESSIONS.binary(node, scope)
  local operator, a, b = node.operator, evaluate(node[1], scope), evaluate(node[2], scope)
  local form = values.kind(a) .. operator .. values.kind(b)
  if operator == "~" or form == "string+string" then
    return text(a) .. text(b)
  elseif form == "list+list" then
    return table.move(b, 1, #b, #a + 1, table.move(a, 1, #a, 1, {}))
  elseif form == "string*number" and #a * (b + 0.0) <= LONGEST_REPEAT then
    return a:rep(b)
  elseif type(a) ~= "number" or type(b) ~= "number" then
    values.fail("cannot work out %s %s %s", values.show(a), operator, values.show(b))
  end
  return ARITHMETIC[operator](a, b)
end

function EXPRESSIONS.item(node, scope)
  return values.item(evaluate(node[1], scope), evaluate(node[2], scope))
end
EXPRESSIONS.attribute = EXPRESSIONS.item

function EXPRESSIONS.slice(node, scope)
  local value, first = evaluate(node[1], scope), evaluate(node[2], scope)
  return values.slice(value, first, evaluate(node[3], scope), evaluate(node[4], scope))
end

function EXPRESSIONS.filter(node, scope)
  return call(library.find("filters", node.name), node[2], scope, evaluate(node[1], scope))
end

function EXPRESSIONS.test(node, scope)
  local test = library.find("tests", node.name)
  return call(test, node[2], scope, evaluate(node[1], scope)) ~= node.negated
end

function EXPRESSIONS.call(node, scope)
  local callee = node[1]
  if callee.tag == "attribute" then
    local object, name = evaluate(callee[1], scope), callee[2][1]
    local method = library.method(object, name)
      or values.fail("the method '%s' of a %s is not implemented", name, values.kind(object))
    return call(method --[[@as function]], node[2], scope, object)
  end
  local called = evaluate(callee, scope)
  if type(called) ~= "function" then
    local name = callee.tag == "variable" and callee[1] or called
    values.fail("the function %s is not implemented", values.show(name))
  end
  return call(called, node[2], scope)
end

---What is being written, and the line in hand.
---@alias gt.jinja.Output { [integer]: string, state: { line: integer } }

---Each gives "break" or "continue" if that is to reach the loop around it.
---@type table<string, fun(node: table, scope: gt.jinja.Scope, out: gt.jinja.Output): string?>
local STATEMENTS = {}

---@param body? table
---@param scope gt.jinja.Scope
---@param out gt.jinja.Output
---@return string? jump
local function run(body, scope, out)
  for _, node in ipairs(body or {}) do
    if type(node) == "string" then
      out[#out + 1] = node
    else
      out.state.line = node.line
      local jump = STATEMENTS[node.tag](node, scope, out)
      if jump then
        return jump
      end
    end
  end
end

---@param body table
---@param scope gt.jinja.Scope
---@param state table
---@return string
local function capture(body, scope, state)
  local out = { state = state }
  run(body, scope, out)
  return table.concat(out)
end

function STATEMENTS.output(node, scope, out)
  out[#out + 1] = text(evaluate(node[1], scope))
end

function STATEMENTS.generation(node, scope, out)
  return run(node.body, scope, out)
end

STATEMENTS["if"] = function(node, scope, out)
  return run(isTrue(evaluate(node[1], scope)) and node.body or node.otherwise, scope, out)
end

STATEMENTS["break"] = function(node)
  return node.tag
end
STATEMENTS.continue = STATEMENTS["break"]

function STATEMENTS.set(node, scope, out)
  local value = node.body and capture(node.body, innerScope(scope), out.state)
    or evaluate(node[2], scope)
  if node.field then
    local namespace = scope[node[1][1]]
    if not (type(namespace) == "table" and (getmetatable(namespace) or json).__newindex) then
      values.fail("cannot set a field of %s, which is no namespace", node[1][1])
    end
    namespace[node.field] = held(value)
  else
    assign(scope, node[1], value)
  end
end

---@param node table
---@param scope gt.jinja.Scope
---@return any[] items that the loop goes through
local function loopItems(node, scope)
  local source = node[2] -- `list if condition` was parsed as a choice with no else
  if source.tag ~= "choice" or source[3].tag ~= "absent" then
    return values.items(evaluate(source, scope))
  end
  local kept, inner = {}, innerScope(scope)
  for _, item in ipairs(values.items(evaluate(source[1], scope))) do
    assign(inner, node[1], item)
    if isTrue(evaluate(source[2], inner)) then
      kept[#kept + 1] = item
    end
  end
  return kept
end

STATEMENTS["for"] = function(node, scope, out)
  local items = loopItems(node, scope)
  for i, item in ipairs(items) do
    local inner = innerScope(scope)
    assign(inner, node[1], item)
    inner.loop = {
      index = i,
      index0 = i - 1,
      revindex = #items - i + 1,
      revindex0 = #items - i,
      first = i == 1,
      last = i == #items,
      length = #items,
      previtem = items[i - 1],
      nextitem = items[i + 1],
    }
    if run(node.body, inner, out) == "break" then
      break
    end
  end
  return #items == 0 and run(node.otherwise, innerScope(scope), out) or nil
end

function STATEMENTS.macro(node, scope, out)
  local parameters = node[2]
  local function macro(...)
    local inner = innerScope(scope)
    for i, parameter in ipairs(parameters) do
      local value = select(i, ...)
      if value == nil and parameter[1] then
        value = evaluate(parameter[1], inner)
      end
      assign(inner, { parameter.name }, value)
    end
    return capture(node.body, inner, out.state)
  end
  scope[node[1]], library.NAMES[macro] = macro, {}
  for i, parameter in ipairs(parameters) do
    library.NAMES[macro][i] = parameter.name
  end
end

local parsed = setmetatable({}, { __mode = "v" })

---@param place string starts a message
---@param source string
---@param variables table<string, any>
---@return string
function jinja.render(place, source, variables)
  local function fail(line, message)
    errors.raise("%s, line %d: %s", place, line, message)
  end
  local body, state = parsed[source] or parse(source, fail), { line = 1 }
  parsed[source] = body
  local scope = require("pl.tablex").update(innerScope(library.functions), variables)
  local ok, result = pcall(capture, body, scope, state)
  if not ok then
    fail(
      state.line,
      type(result) == "table" and result.problem or tostring(result):gsub("^.-:%d+: ", "")
    )
  end
  return result
end

return jinja
