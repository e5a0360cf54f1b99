-- The L1 loss, or mean absolute error.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean(|input - target|)
---
---Input and target have the same number of elements, and the mean is over all of them.
---@class nn.AbsCriterion : nn.Criterion
---@field sizeAverage boolean
local AbsCriterion, parent = torch.class("nn.AbsCriterion", "nn.Criterion", nn)

---@param sizeAverage? boolean true by default
function AbsCriterion:__init(sizeAverage)
  parent.__init(self)
  self.sizeAverage = sizeAverage ~= false
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function AbsCriterion:updateOutput(input, target)
  check.tensor("input", input)
  check.tensor("target", target)
  self.output = input:dist(target, 1) / (self.sizeAverage and input:nElement() or 1)
  return self.output
end

---As in Torch7, the slope is positive where the two are equal.
---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return torch.Tensor gradInput
function AbsCriterion:updateGradInput(input, target, scale)
  check.tensor("input", input)
  check.tensor("target", target)
  local factor, exponent = loss.factor(input, self.sizeAverage and input:nElement() or nil, scale)
  self.gradInput:csub(input, target):sign():add(0.5):sign():mul(factor)
  return precision.declare(self.gradInput, exponent)
end
precision.takesScale[AbsCriterion.updateGradInput] = true

return AbsCriterion
