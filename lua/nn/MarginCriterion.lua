-- The hinge loss of a support vector machine.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean(max(0, margin - input * target))
---
---The target holds a 1 or a -1 for each element of the input.
---@class nn.MarginCriterion : nn.Criterion
---@field margin number
---@field sizeAverage boolean true; set it to false for the sum
local MarginCriterion, parent = torch.class("nn.MarginCriterion", "nn.Criterion", nn)

---@param margin? number 1 by default
function MarginCriterion:__init(margin)
  parent.__init(self)
  self.margin, self.sizeAverage = check.number("the margin", margin or 1), true
end

---@param self nn.MarginCriterion
---@param input torch.Tensor
---@param target any
---@return torch.Tensor terms
---@return torch.Tensor target
local function hinge(self, input, target)
  local x, y = loss.operands(self, input, target)
  return x:cmul(y):neg():add(self.margin):cmax(0), y
end

---@param input torch.Tensor
---@param target any
---@return number loss
function MarginCriterion:updateOutput(input, target)
  check.tensor("input", input)
  return loss.total(self, (hinge(self, input, target)))
end

---@param input torch.Tensor
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function MarginCriterion:updateGradInput(input, target, scale)
  local terms, y = hinge(self, input, target)
  return loss.gradient(self, input, terms:sign():cmul(y):neg(), scale)
end
precision.takesScale[MarginCriterion.updateGradInput] = true

return MarginCriterion
