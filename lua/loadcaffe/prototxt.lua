-- Reads the text form of Protocol Buffers.

local array = require("gtrun.base.array")
local open = require("torch.serial.open")

local find, match, select, tonumber = string.find, string.match, select, tonumber

---Every field is a list, of numbers, strings, booleans or messages. An enum is its name.
---@alias loadcaffe.Message table<string, any[]>

---@class loadcaffe.Scanner
---@field name string
---@field text string
---@field at integer
local Scanner = {}
Scanner.__index = Scanner

local CLOSERS = { ["{"] = "}", ["<"] = ">" }
local TRUTHS = { ["true"] = true, True = true, ["false"] = false, False = false }
local MOST_LEVELS = 32

---@param expected string
function Scanner:fail(expected)
  local line = select(2, self.text:sub(1, self.at - 1):gsub("\n", "")) + 1
  local found = match(self.text, "^[^\r\n]*", self.at):sub(1, 24):gsub("[^ -~]", "?")
  found = self.at > #self.text and "the end of the file" or "'" .. found .. "'"
  array.fail("loadcaffe", self.name, "has %s in line %d; expected %s", found, line, expected)
end

---Passes over spaces and comments, and then takes what matches.
---@param pattern string anchored
---@return string? token
function Scanner:take(pattern)
  repeat
    self.at = match(self.text, "^%s*()", self.at)
    local after = match(self.text, "^#[^\r\n]*()", self.at)
    self.at = after or self.at
  until not after
  local token = match(self.text, pattern, self.at)
  self.at = self.at + (token and #token or 0)
  return token
end

---@param quote string which has been taken
---@return string
function Scanner:quoted(quote)
  local first, last = self.at, self.at - 2
  repeat
    last = find(self.text, "[\\\n" .. quote .. "]", last + 2) or #self.text + 1
  until self.text:sub(last, last) ~= "\\"
  if self.text:sub(last, last) ~= quote then
    self.at = first - 1
    self:fail("a closing quote")
  end
  self.at = last + 1
  return (self.text:sub(first, last - 1):gsub("\\(%p)", "%1"))
end

---@param level integer
---@return any
function Scanner:value(level)
  local opener = self:take("^[{<\"']")
  if CLOSERS[opener] then
    return self:message(CLOSERS[opener], level + 1)
  elseif opener then
    return self:quoted(opener)
  end
  local word = self:take("^[%w_.+-]+") or self:fail("a value") or ""
  local number = tonumber((word:gsub("[fF]$", "")))
  if number or find(word, "^%-?[%a_][%w_]*$") then
    return number or TRUTHS[word] == nil and word or TRUTHS[word]
  end
  self.at = self.at - #word
  self:fail("a number or a name")
end

---@param closer string? nil for the whole file
---@param level integer
---@return loadcaffe.Message
function Scanner:message(closer, level)
  local message = {}
  if level > MOST_LEVELS then
    self:fail("fewer levels of braces")
  end
  while not self:take(closer and "^" .. closer or "^$") do
    local key = self:take("^[%a_][%w_]*")
      or self:fail(closer and "a field's name or '" .. closer .. "'" or "a field's name")
      or ""
    if not self:take("^:") and not find(self.text, "^[{<]", self.at) then
      self:fail("':' or '{' after " .. key)
    end
    local values, listed = message[key] or {}, self:take("^%[")
    message[key] = values
    while not (listed and self:take("^%]")) do
      values[#values + 1] = self:value(level)
      if not listed then
        break
      end
      self:take("^,")
    end
    self:take("^[,;]")
  end
  return message
end

---@param name string
---@return loadcaffe.Message
return function(name)
  local file <close> = open.toRead("loadcaffe", name)
  local size = file:seekEnd():position() - 1
  local head = open.upTo(file:seek(1), 256)
  if find(head, "[\0-\8]") or find(head, "^%s*<") then
    local what = open.guess(head:sub(1, 16))
    array.fail("loadcaffe", name, "is not a prototxt, which is text and comes first; %s", what)
  end
  local text = open.exactly("loadcaffe", file:seek(1), size):gsub("^\239\187\191", "")
  return setmetatable({ name = name, text = text, at = 1 }, Scanner):message(nil, 0)
end
