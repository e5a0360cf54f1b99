-- Makes distances small for pairs that belong together, and at least `margin` for the others.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---    loss = mean(input)                   where the target is 1
---           mean(max(0, margin - input))  where the target is -1
---
---The input holds distances, as `nn.PairwiseDistance` gives them. The mean is over all elements.
---@class nn.HingeEmbeddingCriterion : nn.Criterion
---@field margin number
---@field sizeAverage boolean true; set it to false for the sum
local HingeEmbeddingCriterion, parent =
  torch.class("nn.HingeEmbeddingCriterion", "nn.Criterion", nn)

---@param margin? number 1 by default
function HingeEmbeddingCriterion:__init(margin)
  parent.__init(self)
  self.margin, self.sizeAverage = check.number("the margin", margin or 1), true
end

---@param input torch.Tensor
---@param target any
---@return number loss
function HingeEmbeddingCriterion:updateOutput(input, target)
  check.tensor("input", input)
  local x, y = loss.operands(self, input, target)
  local short = scratch.like(self, "short", x):neg(x):add(self.margin):cmax(0)
  local mask = scratch.like(self, "mask", x)
  loss.weigh(x, mask:eq(y, 1))
  return loss.total(self, x:add(loss.weigh(short, mask:eq(y, -1))))
end

---@param input torch.Tensor
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function HingeEmbeddingCriterion:updateGradInput(input, target, scale)
  local x, y = loss.operands(self, input, target)
  local mask = scratch.like(self, "mask", x)
  x:le(x, self.margin):cmul(mask:eq(y, -1))
  return loss.gradient(self, input, mask:eq(y, 1):csub(x), scale)
end
precision.takesScale[HingeEmbeddingCriterion.updateGradInput] = true

return HingeEmbeddingCriterion
