-- The base class of losses.

local copy = require("nn.internal.copy")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---@class nn.Criterion
---@field output number
---@field gradInput any
---@field [string] any
local Criterion = torch.class("nn.Criterion", nil, nn)

function Criterion:__init()
  self.gradInput = torch.Tensor()
  self.output = 0
end

---@param _input any
---@param _target any
---@return number? loss
function Criterion:updateOutput(_input, _target) end

---@param _input any
---@param _target any
---@return any gradInput
function Criterion:updateGradInput(_input, _target) end

---@param input any
---@param target any
---@return number? loss
function Criterion:forward(input, target)
  return self:updateOutput(input, target)
end

---@param input any
---@param target any
---@return any gradInput
function Criterion:backward(input, target)
  return precision.mayNarrow(self:updateGradInput(input, target))
end

---@return self
function Criterion:clone()
  return copy.deep(self, {})
end

---@param name string such as "torch.FloatTensor"
---@param cache? table
---@return self
function Criterion:type(name, cache)
  copy.convertFields(self, name, cache)
  return self
end

copy.addConversions(Criterion)

---@param input any
---@param target any
---@return number? loss
---@return any gradInput
function Criterion:__call__(input, target)
  self.output = self:forward(input, target) or 0
  self.gradInput = self:backward(input, target)
  return self.output, self.gradInput
end

return Criterion
