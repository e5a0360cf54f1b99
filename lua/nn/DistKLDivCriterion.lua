-- The Kullback-Leibler divergence of log-probabilities from target probabilities.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---    loss = mean(target * (log(target) - input))
---
---The input holds log-probabilities and the target probabilities, of the same shape. The mean is
---over all elements, not over samples.
---@class nn.DistKLDivCriterion : nn.Criterion
---@field sizeAverage boolean
local DistKLDivCriterion, parent = torch.class("nn.DistKLDivCriterion", "nn.Criterion", nn)

---@param sizeAverage? boolean true by default
function DistKLDivCriterion:__init(sizeAverage)
  parent.__init(self)
  self.sizeAverage = sizeAverage ~= false
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function DistKLDivCriterion:updateOutput(input, target)
  check.tensor("input", input)
  local x, y = loss.operands(self, input, target)
  local terms = scratch.like(self, "terms", x):log(y):csub(x):cmul(y)
  kernels.threshold_grad(terms, terms, y, 0) -- a target of 0 adds nothing, whatever the logarithms
  return loss.total(self, terms)
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return any gradInput
function DistKLDivCriterion:updateGradInput(input, target, scale)
  local _, y = loss.operands(self, input, target)
  return loss.gradient(self, input, y:cmax(0):neg(), scale)
end
precision.takesScale[DistKLDivCriterion.updateGradInput] = true

return DistKLDivCriterion
