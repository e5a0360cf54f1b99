-- Checks the formula of a gt.pointwise op, and spells it so that C and CUDA C read it alike.
--
-- A formula is compiled late, and fused with other ops, whose results a failure would lose. So all
-- that a compiler could refuse is refused here.

local Scanner = require("gtrun.extend.Scanner")
local expression = require("gtrun.extend.expression")

local MAX_DEPTH = 200 -- of brackets; compilers take 256

local ASSIGNMENTS = { ["="] = "", ["+="] = "+", ["-="] = "-", ["*="] = "*", ["/="] = "/" }

---@param scanner gt.extend.Scanner
local function endStatement(scanner)
  if not scanner:accept(";") and scanner.token ~= "" then
    scanner:failExpecting("an operator or ';'")
  end
end

---A variable with no value starts as NaN, so that a path that forgets to set it shows.
---@param scanner gt.extend.Scanner
---@return string? code nil unless a declaration comes next
local function declaration(scanner)
  local constant = not scanner.names.const and scanner:accept("const")
  local kind = scanner:peek() ~= "(" and expression.type(scanner)
  if not kind then
    return constant and scanner:failExpecting("a type, such as real") or nil
  end
  local code = ""
  repeat
    if not scanner.token:find("^[%a_]") or scanner.names[scanner.token] then
      scanner:failExpecting("a new name")
    end
    local name = scanner:advance()
    local value = scanner:accept("=") and expression.convert(expression.parse(scanner), kind)
    code = ("%sreal v_%s = %s; "):format(code, name, value or "(real)(0.0 / 0.0)")
    scanner.names[name] = kind
  until not scanner:accept(",")
  endStatement(scanner)
  return code
end

---@param scanner gt.extend.Scanner
---@return string code
local function assignment(scanner)
  local name, kind = scanner.token, scanner.names[scanner.token]
  if not kind then
    scanner:fail("'%s' is not declared; write `real %s =`, or `return` for the result", name, name)
  end
  scanner:advance()
  local operator = ASSIGNMENTS[scanner:advance()]
  local value, valueKind = expression.parse(scanner)
  if operator ~= "" then
    value = "(real)(" .. value .. ")"
    value = expression.combine(scanner, "(real)v_" .. name, kind, operator, value, valueKind)
  end
  endStatement(scanner)
  return ("v_%s = %s; "):format(name, expression.convert(value, kind))
end

local statements

---@param scanner gt.extend.Scanner
---@param outermost? boolean whether a bare expression may end the formula here
---@return string code
---@return boolean returns on every path
local function statement(scanner, outermost)
  if scanner:accept("{") then
    local code, returns = statements(scanner, "}")
    return "{ " .. code .. "} ", returns
  elseif not scanner.names["if"] and scanner:accept("if") then
    scanner:expect("(")
    local condition = expression.parse(scanner)
    scanner:expect(")")
    local yes, yesReturns = statement(scanner)
    local no, noReturns = "", false
    if scanner:accept("else") then
      no, noReturns = statement(scanner)
    end
    return ("if (%s) { %s} else { %s} "):format(condition, yes, no), yesReturns and noReturns
  elseif scanner.token:find("^[%a_]") and ASSIGNMENTS[scanner:peek()] then
    return assignment(scanner), false
  end
  local bare = not scanner:accept("return")
  if bare and not outermost then
    scanner:failExpecting("an assignment, if or return")
  end
  local value = expression.parse(scanner)
  endStatement(scanner)
  return ("return %s; "):format(value), true
end

---@param scanner gt.extend.Scanner
---@param closing string the token after the last of them
---@return string code
---@return boolean returns on every path
function statements(scanner, closing)
  local outer, parts, returns = scanner.names, {}, false
  scanner.names = setmetatable({}, { __index = outer })
  while not scanner:accept(closing) do
    if not scanner:accept(";") then
      if returns or scanner.token == "" then
        scanner:failExpecting(closing == "" and "the end after the result" or "'}'")
      end
      local code = declaration(scanner)
      if not code then
        code, returns = statement(scanner, closing == "")
      end
      parts[#parts + 1] = code
    end
  end
  scanner.names = outer
  return table.concat(parts), returns
end

---In Lua `x // 2` divides. In C it would silently be `x`.
---@param scanner gt.extend.Scanner
local function refuseFloorDivision(scanner)
  for position, word, rest in scanner.source:gmatch("()[%w_)][ \t]*//[ \t]*([%w_.]+)[ \t]*(.?)") do
    local last = math.tointeger(position) or 1
    local operand = tonumber(word) or scanner.names[word]
    if operand and not rest:find("^[%w,:=]") and scanner.text:find("^%S", last) then
      scanner.at, scanner.token = last, ""
      scanner:fail("// starts a comment; to divide, write floor(a / b)")
    end
  end
end

---@param code string
---@return integer
local function bracketDepth(code)
  local depth, deepest = 0, 0
  for bracket in code:gmatch("[(){}]") do
    depth = depth + ((bracket == "(" or bracket == "{") and 1 or -1)
    deepest = math.max(deepest, depth)
  end
  return deepest
end

---@param op string for messages
---@param source string
---@param parameters string[] their names, which in the result start with v_
---@return string body of a function that returns `real`
return function(op, source, parameters)
  local scanner = Scanner.new(op, source)
  for _, name in ipairs(parameters) do
    scanner.names[name] = "real"
  end
  refuseFloorDivision(scanner)
  local body, returns = statements(scanner, "")
  if not returns then
    scanner:failExpecting("a value")
  elseif bracketDepth(body) > MAX_DEPTH then
    scanner:fail("the formula nests too deeply; put parts of it in variables")
  end
  return scanner.wide and ("{ typedef double real; %s}"):format(body) or body
end
