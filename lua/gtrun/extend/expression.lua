-- The expressions of a gt.pointwise formula.
--
-- Every value is cast to `real`, which keeps float arithmetic from widening, and leaves no integer
-- division to trap. What C would do with integers is done by rounding.

local library = require("gtrun.extend.library")

---What is known of a value. Only an "int", which comes from naming an integer type, makes a
---division round, so `1 / 2` is 0.5.
---@alias gt.extend.Kind "real"|"int"|"whole"|"truth"

local expression = {}

---@type table<string, gt.extend.Kind>
local TYPES = { real = "real", float = "real", double = "real", bool = "truth" }
TYPES.int, TYPES.long, TYPES.int32_t, TYPES.int64_t = "int", "int", "int", "int"

local PRECEDENCE = {}
for level, operators in ipairs({ "||", "&&", "|", "&", "== !=", "< <= > >=", "+ -", "* / %" }) do
  for operator in operators:gmatch("%S+") do
    PRECEDENCE[operator] = level
  end
end

---Takes the name of a type, if one comes next.
---@param scanner gt.extend.Scanner
---@return gt.extend.Kind?
function expression.type(scanner)
  local kind = not scanner.names[scanner.token] and TYPES[scanner.token] or nil
  if kind then
    scanner.wide = scanner:advance() == "double" or scanner.wide
    while kind == "int" and TYPES[scanner.token] == "int" do -- long long int
      scanner:advance()
    end
  end
  return kind
end

---As by a cast or an assignment. Adding 0 turns -0 into 0.
---@param code string
---@param kind gt.extend.Kind the type's
---@return string
function expression.convert(code, kind)
  local forms = { real = "(real)(%s)", int = "(trunc((real)(%s)) + 0)", truth = "(real)!!(%s)" }
  return forms[kind]:format(code)
end

---@param a gt.extend.Kind
---@param b gt.extend.Kind
---@return gt.extend.Kind kind of their sum
local function join(a, b)
  return (a == "real" or b == "real") and "real" or (a == "int" or b == "int") and "int" or "whole"
end

---The operands must bind at least as tightly as the operator.
---@param scanner gt.extend.Scanner
---@param a string
---@param aKind gt.extend.Kind
---@param operator string
---@param b string
---@param bKind gt.extend.Kind
---@return string code
---@return gt.extend.Kind
function expression.combine(scanner, a, aKind, operator, b, bKind)
  local code, kind = ("%s %s %s"):format(a, operator, b), join(aKind, bKind)
  if operator == "&" or operator == "|" then
    if aKind ~= "truth" or bKind ~= "truth" then
      scanner:fail("%s joins only conditions: a formula has no operations on bits", operator)
    end
    return ("(real)(%s %s %s)"):format(a, operator:rep(2), b), "truth"
  elseif operator == "%" then
    if kind == "real" then
      scanner:fail("%% takes integers; write fmod(a, b)")
    end
    return ("(fmod(%s, %s) + 0)"):format(a, b), kind
  elseif operator == "/" then
    return kind == "int" and expression.convert(code, kind) or code,
      kind == "int" and kind or "real"
  end
  return code, PRECEDENCE[operator] < PRECEDENCE["+"] and "truth" or kind
end

---The digits are passed on as text, since a host's locale may make Lua write a decimal comma.
---@param scanner gt.extend.Scanner
---@return string code
---@return gt.extend.Kind
local function number(scanner)
  local token = scanner.token:lower()
  local whole = token:match("^(%d+)[ul]*$") or token:match("^(0x%x+)[ul]*$")
  local digits = whole and whole .. (whole:find("x") and "p0" or ".0") or token:gsub("[fl]$", "")
  local value = tonumber(digits)
  if token:find("^0%d+[ul]*$") then
    scanner:fail("C would read '%s' as octal; leave out the 0", scanner.token)
  elseif not value or value == math.huge or digits:find("^0x[^p]*$") then
    scanner:fail("'%s' is not a number", scanner.token)
  end
  scanner:advance()
  digits = value == 0 and "0.0" or digits:find("^%d+$") and digits .. ".0" or digits
  return "(real)" .. digits, whole and "whole" or "real"
end

---@param scanner gt.extend.Scanner
---@return string code
---@return gt.extend.Kind
local function call(scanner)
  local name, arguments, joined = scanner:advance(), {}, "whole"
  local called = library.functions[name]
  scanner:expect("(")
  repeat
    local code, kind = expression.parse(scanner)
    arguments[#arguments + 1], joined = "(real)(" .. code .. ")", join(joined, kind)
  until not scanner:accept(",")
  if #arguments ~= called.arity and scanner.token == ")" then
    local plural = called.arity > 1 and "s" or ""
    scanner:fail("%s takes %d argument%s, got %d", name, called.arity, plural, #arguments)
  end
  scanner:expect(")")
  local code = called.spelling:gsub("%%(%d)", function(index)
    return arguments[tonumber(index)]
  end)
  return code, called.keepsKind and joined or called.kind or "real"
end

---@param scanner gt.extend.Scanner
---@return string code
---@return gt.extend.Kind
local function operand(scanner)
  local token = scanner.token
  if token == "-" or token == "+" or token == "!" then
    scanner:advance()
    local code, kind = operand(scanner)
    return "(real)" .. token .. code, token == "!" and "truth" or join(kind, "whole")
  elseif scanner:accept("(") then
    local cast = scanner:peek() ~= "(" and expression.type(scanner)
    if cast then
      scanner:expect(")")
      return expression.convert(operand(scanner), cast), cast
    end
    local code, kind = expression.parse(scanner)
    scanner:expect(")")
    return "(real)(" .. code .. ")", kind
  elseif token:find("^%.?%d") then
    return number(scanner)
  elseif scanner.names[token] then
    return "(real)v_" .. scanner:advance(), scanner.names[token]
  elseif library.functions[token] then
    return call(scanner)
  elseif library.constants[token] then
    return "(real)" .. library.constants[scanner:advance()], "real"
  elseif token == "true" or token == "false" then
    return scanner:advance() == "true" and "(real)1" or "(real)0", "truth"
  elseif not token:find("^[%a_]") then
    scanner:failExpecting("a value")
  end
  local cast = scanner:peek() == "(" and expression.type(scanner) -- float(x), as in CUDA
  if not cast then
    scanner:fail("'%s' is not a parameter, a variable or a known function", token)
  end
  ---@cast cast gt.extend.Kind
  return expression.convert(operand(scanner), cast), cast
end

---@param scanner gt.extend.Scanner
---@param lowest integer the precedence at which to stop
---@return string code
---@return gt.extend.Kind
local function binary(scanner, lowest)
  local code, kind = operand(scanner)
  local before
  while (PRECEDENCE[scanner.token] or 0) >= lowest do
    local level = PRECEDENCE[scanner.token]
    if level == PRECEDENCE["<"] and before == level then
      scanner:fail("C would compare the result of a comparison; write a < b && b < c")
    end
    local operator = scanner:advance()
    code, kind = expression.combine(scanner, code, kind, operator, binary(scanner, level + 1))
    before = level
  end
  return code, kind
end

---@param scanner gt.extend.Scanner
---@return string code
---@return gt.extend.Kind
function expression.parse(scanner)
  local code, kind = binary(scanner, 1)
  if not scanner:accept("?") then
    return code, kind
  end
  local yes, yesKind = expression.parse(scanner)
  scanner:expect(":")
  local no, noKind = expression.parse(scanner)
  kind = yesKind == noKind and yesKind or join(yesKind, noKind)
  return ("%s ? %s : %s"):format(code, yes, no), kind
end

return expression
