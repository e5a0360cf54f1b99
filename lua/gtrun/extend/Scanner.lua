-- The tokens of a gt.pointwise formula, and errors that point at one.

local sources = require("gtrun.extend.source")

local TOKENS = {
  "^0[xX][%x.]*[pP][-+][%w_.]*",
  "^%.?%d[%d.]*[eE][-+][%w_.]*",
  "^%.?%d[%w_.]*",
  "^[%w_]+",
  "^[<>=!~*/+-]=",
  "^([&|<>*:+-])%1",
  "^" .. utf8.charpattern,
  "^.",
}

---What to write in place of a token from another language, or from the rest of C.
local HINTS = {
  ["^"] = "write pow(a, b)",
  ["**"] = "write pow(a, b)",
  ["~="] = "write !=",
  ["and"] = "write &&",
  ["or"] = "write ||",
  ["not"] = "write !",
  ["--"] = "a comment starts with //",
  ["["] = "a tensor's name stands for one element, and gt.kernel can reach the others",
  ["for"] = "a formula has no loops",
  ["while"] = "a formula has no loops",
  ["do"] = "a formula has no loops",
  math = "write functions with no prefix",
  std = "write functions with no prefix",
  torch = "write functions with no prefix",
}

---@class gt.extend.Scanner
---@field op string
---@field source string
---@field text string the source without its comments
---@field token string empty at the end
---@field at integer where the token starts
---@field after integer where the search for the next one starts
---@field names table<string, gt.extend.Kind> the parameters and variables in scope
---@field wide boolean whether the formula has named the type double
local Scanner = {}
Scanner.__index = Scanner

---@param op string for messages
---@param source string
---@return gt.extend.Scanner
function Scanner.new(op, source)
  local text = sources.withoutComments(source)
  local self = { op = op, source = source, text = text, token = "", at = 1, after = 1, names = {} }
  setmetatable(self, Scanner):advance()
  return self
end

---@return string token the next one, or empty
---@return integer at
function Scanner:peek()
  local at = self.text:find("%S", self.after)
  for _, pattern in ipairs(at and TOKENS or {}) do
    local first, last = self.text:find(pattern, at)
    if first then
      return self.text:sub(first, last), first
    end
  end
  return "", self.at
end

---@return string token the one that it leaves
function Scanner:advance()
  local left = self.token
  self.token, self.at = self:peek()
  self.after = self.token == "" and self.after or self.at + #self.token
  return left
end

---@param message string a format
---@param ... any
function Scanner:fail(message, ...)
  local hint = HINTS[self.token] and "; " .. HINTS[self.token] or ""
  local text = ("gt.pointwise: %s: %s%s"):format(self.op, message:format(...), hint)
  sources.raise(self.source, self.at, text)
end

---@param what string
function Scanner:failExpecting(what)
  self:fail("expected %s, got %s", what, self.token == "" and "the end" or "'" .. self.token .. "'")
end

---@param token string
---@return boolean taken
function Scanner:accept(token)
  return self.token == token and self:advance() ~= nil
end

---@param token string
function Scanner:expect(token)
  if not self:accept(token) then
    self:failExpecting("'" .. token .. "'")
  end
end

return Scanner
