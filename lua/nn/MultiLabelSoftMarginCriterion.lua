-- Binary cross-entropy on logits: `nn.Sigmoid` and `nn.BCECriterion` in one, and more accurate.

local broadcast = require("nn.internal.broadcast")
local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---    loss = -mean(w * (target * log(sigmoid(x)) + (1 - target) * log(sigmoid(-x))))
---
---The target holds a number from 0 to 1 for each element `x` of the input.
---@class nn.MultiLabelSoftMarginCriterion : nn.Criterion
---@field weights? torch.Tensor one for each element of a sample
---@field sizeAverage boolean
local MultiLabelSoftMarginCriterion, parent =
  torch.class("nn.MultiLabelSoftMarginCriterion", "nn.Criterion", nn)

---@param weights? torch.Tensor w, one for each element of a sample; 1 by default
---@param sizeAverage? boolean true by default
function MultiLabelSoftMarginCriterion:__init(weights, sizeAverage)
  parent.__init(self)
  if weights then
    check.tensor("weights", weights)
  end
  self.weights, self.sizeAverage = weights, sizeAverage ~= false
end

---@param self nn.MultiLabelSoftMarginCriterion
---@param terms torch.Tensor
---@return torch.Tensor terms
local function weigh(self, terms)
  return self.weights and loss.weigh(terms, broadcast.expand(self.weights:typeAs(terms), terms))
    or terms
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function MultiLabelSoftMarginCriterion:updateOutput(input, target)
  check.tensor("input", input)
  local x, y = loss.operands(self, input, target)
  -- Not softplus(x) - y x, which is NaN for an infinite logit on the right side.
  local missed = loss.weigh(loss.softplus(scratch.like(self, "missed", x):neg(x)), y)
  return loss.total(self, weigh(self, loss.weigh(loss.softplus(x), y:neg():add(1)):add(missed)))
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return any gradInput
function MultiLabelSoftMarginCriterion:updateGradInput(input, target, scale)
  local x, y = loss.operands(self, input, target)
  return loss.gradient(self, input, weigh(self, x:sigmoid():csub(y)), scale)
end
precision.takesScale[MultiLabelSoftMarginCriterion.updateGradInput] = true

return MultiLabelSoftMarginCriterion
