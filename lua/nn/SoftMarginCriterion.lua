-- The logistic loss.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean(log(1 + exp(-input * target)))
---
---The target holds a 1 or a -1 for each element of the input.
---@class nn.SoftMarginCriterion : nn.Criterion
---@field sizeAverage boolean true; set it to false for the sum
local SoftMarginCriterion, parent = torch.class("nn.SoftMarginCriterion", "nn.Criterion", nn)

function SoftMarginCriterion:__init()
  parent.__init(self)
  self.sizeAverage = true
end

---@param input torch.Tensor
---@param target any
---@return number loss
function SoftMarginCriterion:updateOutput(input, target)
  check.tensor("input", input)
  local x, y = loss.operands(self, input, target)
  return loss.total(self, loss.softplus(x:cmul(y):neg()))
end

---@param input torch.Tensor
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function SoftMarginCriterion:updateGradInput(input, target, scale)
  local x, y = loss.operands(self, input, target)
  return loss.gradient(self, input, x:cmul(y:neg()):sigmoid():cmul(y), scale)
end
precision.takesScale[SoftMarginCriterion.updateGradInput] = true

return SoftMarginCriterion
