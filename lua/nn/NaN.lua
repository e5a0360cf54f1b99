-- Raises when its module gives a NaN, and says where that came from. It waits for the device.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local pairs, type = pairs, type
local format = string.format

---@class nn.NaN : nn.Decorator
---@field id any
local NaN, parent = torch.class("nn.NaN", "nn.Decorator", nn)

local made = 0

---@param module nn.Module
---@param id? any names it in the message; by default, a running number
function NaN:__init(module, id)
  parent.__init(self, module)
  made = made + 1
  self.id = id or made
end

---@param value any
---@return boolean
local function hasNaN(value)
  if torch.isTensor(value) then
    return value:nElement() > 0 and value:ne(value):any()
  end
  for _, part in pairs(type(value) == "table" and value or {}) do
    if hasNaN(part) then
      return true
    end
  end
  return value ~= value
end

---Takes names and values in turn, and blames the first that has a NaN.
---@param name string
---@param value any
---@param ... any
local function blame(name, value, ...)
  if hasNaN(value) then
    errors.raise("NaN found in %s", name)
  elseif ... then
    blame(...)
  end
end

---@param input any
---@return any output
function NaN:updateOutput(input)
  if hasNaN(parent.updateOutput(self, input)) then
    blame("the input", input, "the parameters", self:parameters(), "the output", self.output)
  end
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function NaN:updateGradInput(input, gradOutput)
  if hasNaN(parent.updateGradInput(self, input, gradOutput)) then
    blame("gradOutput", gradOutput, "gradInput", self.gradInput)
  end
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function NaN:accGradParameters(input, gradOutput, scale)
  parent.accGradParameters(self, input, gradOutput, scale)
  local _, gradients = self:parameters()
  blame("the gradients of the parameters", gradients)
end

---@return string
function NaN:__tostring__()
  return format("%s(%s) @ %s", torch.type(self), self.id, self.modules[1])
end

return NaN
