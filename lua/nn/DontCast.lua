-- Keeps its module's type when the model is converted, as for a layer that must stay in float.

local copy = require("nn.internal.copy")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local pairs, type = pairs, type

---@class nn.DontCast : nn.Decorator
---@field castin? boolean
---@field castout? boolean
---@field moduleType string
local DontCast, parent = torch.class("nn.DontCast", "nn.Decorator", nn)

---@param module nn.Module
---@param castin? boolean true converts what the module is given to its type; false by default
---@param castout? boolean true converts what it gives back to the model's type; `castin` by default
---@param moduleType? string that of the module by default
function DontCast:__init(module, castin, castout, moduleType)
  parent.__init(self, module)
  self.castin, self.castout = castin, castout == nil and castin or castout
  self.moduleType = moduleType or module:type() or torch.type(module.output)
end

---@param buffer any
---@param value any a tensor or nested tables of them
---@param name string of a class
---@return any buffer
local function cast(buffer, value, name)
  if torch.isTensor(value) then
    buffer = torch.type(buffer) == name and buffer or copy.tensorClass(name).new()
    return buffer:resizeAs(value):copy(value)
  elseif type(value) ~= "table" then
    return value
  end
  local result = {}
  for key, part in pairs(value) do
    result[key] = cast(type(buffer) == "table" and buffer[key] or nil, part, name)
  end
  return result
end

---@param self nn.DontCast
---@param key string
---@param value any
---@return any
local function inward(self, key, value)
  if not self.castin then
    return value
  end
  self._scratch = self._scratch or {}
  self._scratch[key] = cast(self._scratch[key], value, self.moduleType)
  return self._scratch[key]
end

---@param input any
---@return any output
function DontCast:updateOutput(input)
  local output = self.modules[1]:updateOutput(inward(self, "input", input))
  self.output = self.castout and cast(self.output, output, self._type) or output
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function DontCast:updateGradInput(input, gradOutput)
  local gradInput = self.modules[1]:updateGradInput(
    inward(self, "input", input),
    inward(self, "gradOutput", gradOutput)
  )
  self.gradInput = self.castout and cast(self.gradInput, precision.mayNarrow(gradInput), self._type)
    or gradInput
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function DontCast:accGradParameters(input, gradOutput, scale)
  parent.accGradParameters(
    self,
    inward(self, "input", input),
    inward(self, "gradOutput", gradOutput),
    scale
  )
end

---@param input any
---@param gradOutput any
---@param rate number
function DontCast:accUpdateGradParameters(input, gradOutput, rate)
  parent.accUpdateGradParameters(
    self,
    inward(self, "input", input),
    inward(self, "gradOutput", gradOutput),
    rate
  )
end

---@param name? string
---@return any
function DontCast:type(name)
  if not name then
    return self._type
  end
  copy.tensorClass(name)
  self._type = name
  return self
end

return DontCast
