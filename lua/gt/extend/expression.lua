-- Checks the formula of a gt.pointwise op, and spells it so that C and CUDA C read it alike.
--
-- A formula is compiled late, and fused with other ops, whose results a failure would lose. So all
-- that a compiler could refuse is refused here. Every value is cast to `real`, which keeps float
-- arithmetic from widening, and leaves no integer division to trap.

local sources = require("gt.extend.source")

---@type table<string, {arity: integer, spelling: string}>
local FUNCTIONS = {
  abs = { arity = 1, spelling = "fabs(%s)" },
  max = { arity = 2, spelling = "fmax(%s)" },
  min = { arity = 2, spelling = "fmin(%s)" },
  rsqrt = { arity = 1, spelling = "(1 / sqrt(%s))" },
  sigmoid = { arity = 1, spelling = "(1 / (1 + exp(-%s)))" },
  isfinite = { arity = 1, spelling = "(real)!!isfinite(%s)" },
  isinf = { arity = 1, spelling = "(real)!!isinf(%s)" },
  isnan = { arity = 1, spelling = "(real)!!isnan(%s)" },
}
for arity, names in ipairs({
  [[acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma
  log log10 log1p log2 rint round sin sinh sqrt tan tanh tgamma trunc]],
  "atan2 copysign fdim fmax fmin fmod hypot pow remainder",
  "fma",
}) do
  for name in names:gmatch("%S+") do
    FUNCTIONS[name] = { arity = arity, spelling = name .. "(%s)" }
  end
end

local CONSTANTS = {
  M_E = "(real)2.718281828459045",
  M_PI = "(real)3.141592653589793",
  INFINITY = "(real)(1.0 / 0.0)",
  NAN = "(real)(0.0 / 0.0)",
}

local OPERATORS = {}
for operator in ("+ - * / < <= > >= == != && ||"):gmatch("%S+") do
  OPERATORS[operator] = true
end

local HINTS = { ["^"] = "pow(a, b)", ["%"] = "fmod(a, b)", ["~="] = "!=" }

local TOKENS = { "^%.?%d[%d.]*[eE][-+][%w_.]*", "^%.?%d[%w_.]*", "^[%w_]+", "^[<>=!~]=" }
table.move({ "^&&", "^||", "^%+%+", "^%-%-", "^" .. utf8.charpattern, "^." }, 1, 6, 5, TOKENS)

---@class gt.extend.Parser
---@field op string
---@field source string
---@field text string the source without its comments
---@field names table<string, boolean> in scope
---@field token string empty at the end
---@field at integer where the token starts
local Parser = {}
Parser.__index = Parser

---@return string token the one that it leaves
function Parser:advance()
  local left = self.token
  local at = self.text:find("%S", self.at + #left)
  self.at, self.token = at or self.at, ""
  for _, pattern in ipairs(at and TOKENS or {}) do
    if self.token == "" then
      self.token = self.text:match(pattern, at) or ""
    end
  end
  return left
end

---@param message string a format
---@param ... any
function Parser:fail(message, ...)
  sources.raise(self.source, self.at, ("gt.pointwise: %s: "):format(self.op) .. message:format(...))
end

---@param what string
function Parser:failExpecting(what)
  local hint = HINTS[self.token] and "; write " .. HINTS[self.token] or ""
  self:fail(
    "expected %s, got %s%s",
    what,
    self.token == "" and "the end" or "'" .. self.token .. "'",
    hint
  )
end

---@param token string
---@return boolean taken
function Parser:accept(token)
  return self.token == token and self:advance() ~= nil
end

---@param token string
function Parser:expect(token)
  if not self:accept(token) then
    self:failExpecting("'" .. token .. "'")
  end
end

---@return string
function Parser:number()
  local value = tonumber(self.token) or tonumber((self.token:gsub("[fF]$", "")))
  if not value or value == math.huge then
    self:fail("'%s' is not a number", self.token)
  end
  self:advance()
  return ("(real)%.17e"):format(value)
end

---@return string
function Parser:call()
  local name, arguments = self:advance(), {}
  local arity = FUNCTIONS[name].arity
  self:expect("(")
  repeat
    arguments[#arguments + 1] = "(real)(" .. self:expression() .. ")"
  until not self:accept(",")
  if #arguments ~= arity and self.token == ")" then
    self:fail("%s takes %d argument%s, got %d", name, arity, arity > 1 and "s" or "", #arguments)
  end
  self:expect(")")
  return FUNCTIONS[name].spelling:format(table.concat(arguments, ", "))
end

---@return string
function Parser:operand()
  local token = self.token
  if token == "-" or token == "+" or token == "!" then
    return "(real)" .. self:advance() .. self:operand()
  elseif self:accept("(") then
    local inner = self:expression()
    self:expect(")")
    return "(real)(" .. inner .. ")"
  elseif token:find("^%.?%d") then
    return self:number()
  elseif self.names[token] then
    return "v_" .. self:advance()
  elseif FUNCTIONS[token] then
    return self:call()
  elseif token:find("^[%a_]") and not CONSTANTS[token] then
    self:fail("'%s' is not a parameter, a variable or a known function", token)
  elseif not CONSTANTS[token] then
    self:failExpecting("a value")
  end
  return CONSTANTS[self:advance()]
end

---Precedence is left to the compiler.
---@return string
function Parser:expression()
  local parts = { self:operand() }
  while OPERATORS[self.token] do
    parts[#parts + 1] = self:advance() .. " " .. self:operand()
  end
  if self:accept("?") then
    parts[#parts + 1] = "? " .. self:expression()
    self:expect(":")
    parts[#parts + 1] = ": " .. self:expression()
  end
  return table.concat(parts, " ")
end

---@return string
function Parser:declaration()
  if not self.token:find("^[%a_]") or self.names[self.token] then
    self:failExpecting("a new name")
  end
  local name = self:advance()
  self:expect("=")
  local value = self:expression()
  self:expect(";")
  self.names[name] = true
  return ("const real v_%s = %s; "):format(name, value)
end

---@param op string for messages
---@param source string
---@param parameters string[] their names, which in the result start with v_
---@return string body of a function that returns `real`
return function(op, source, parameters)
  local text, body = sources.withoutComments(source), ""
  local parser =
    setmetatable({ op = op, source = source, text = text, names = {}, token = "", at = 1 }, Parser)
  for _, name in ipairs(parameters) do
    parser.names[name] = true
  end
  parser:advance()
  while parser:accept("real") do
    body = body .. parser:declaration()
  end
  body = ("%sreturn %s;"):format(body, parser:expression())
  parser:accept(";")
  if parser.token ~= "" then
    parser:failExpecting("an operator or the end")
  end
  return body
end
