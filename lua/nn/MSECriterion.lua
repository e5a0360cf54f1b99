-- The mean squared error.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean((input - target)^2)
---
---Input and target have the same number of elements, and the mean is over all of them.
---@class nn.MSECriterion : nn.Criterion
---@field sizeAverage boolean
local MSECriterion, parent = torch.class("nn.MSECriterion", "nn.Criterion", nn)

---@param sizeAverage? boolean true by default
function MSECriterion:__init(sizeAverage)
  parent.__init(self)
  self.sizeAverage = sizeAverage ~= false
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function MSECriterion:updateOutput(input, target)
  check.tensor("input", input)
  check.tensor("target", target)
  local sum = kernels.squared_distance(input, target)
  self.output = self.sizeAverage and sum / input:nElement() or sum
  return self.output
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return torch.Tensor gradInput
function MSECriterion:updateGradInput(input, target, scale)
  check.tensor("input", input)
  check.tensor("target", target)
  local count = self.sizeAverage and input:nElement() or nil
  local factor, exponent = loss.factor(input, count, scale, loss.squareSlope(self, input))
  kernels.scaled_difference(self.gradInput, input, target, 2 * factor)
  return precision.declare(self.gradInput, exponent)
end
precision.takesScale[MSECriterion.updateGradInput] = true

return MSECriterion
