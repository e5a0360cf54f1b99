-- The mean squared difference from a weighted target. The input is not weighted.

local broadcast = require("nn.internal.broadcast")
local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean((input - weight * target)^2)
---@class nn.WeightedMSECriterion : nn.Criterion
---@field weight torch.Tensor one for each element of a sample
---@field sizeAverage boolean true; set it to false for the sum
local WeightedMSECriterion, parent = torch.class("nn.WeightedMSECriterion", "nn.Criterion", nn)

---@param weight torch.Tensor one for each element of a sample
function WeightedMSECriterion:__init(weight)
  parent.__init(self)
  check.tensor("the weight", weight)
  self.weight, self.sizeAverage = weight:clone(), true
end

---@param self nn.WeightedMSECriterion
---@param input torch.Tensor
---@param target torch.Tensor
---@return torch.Tensor
local function difference(self, input, target)
  local x, y = loss.operands(self, input, target)
  return x:csub(y:cmul(broadcast.expand(self.weight:typeAs(y), y)))
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function WeightedMSECriterion:updateOutput(input, target)
  check.tensor("input", input)
  return loss.total(self, difference(self, input, target):pow(2))
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return any gradInput
function WeightedMSECriterion:updateGradInput(input, target, scale)
  local slopes = difference(self, input, target):mul(2)
  return loss.gradient(self, input, slopes, scale, nil, loss.squareSlope(self, input))
end
precision.takesScale[WeightedMSECriterion.updateGradInput] = true

return WeightedMSECriterion
