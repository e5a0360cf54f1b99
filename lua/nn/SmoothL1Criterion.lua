-- The Huber loss: squared for small errors and absolute for large ones.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean(d^2 / 2 if |d| < 1, else |d| - 1/2),  where d = input - target
---@class nn.SmoothL1Criterion : nn.Criterion
---@field sizeAverage boolean
local SmoothL1Criterion, parent = torch.class("nn.SmoothL1Criterion", "nn.Criterion", nn)

---@param sizeAverage? boolean true by default
function SmoothL1Criterion:__init(sizeAverage)
  parent.__init(self)
  self.sizeAverage = sizeAverage ~= false
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function SmoothL1Criterion:updateOutput(input, target)
  check.tensor("input", input)
  local x, y = loss.operands(self, input, target)
  local slopes = y:clamp(x:csub(y), -1, 1)
  return loss.total(self, x:csub(0.5, slopes):cmul(slopes))
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return any gradInput
function SmoothL1Criterion:updateGradInput(input, target, scale)
  local x, y = loss.operands(self, input, target)
  return loss.gradient(self, input, x:csub(y):clamp(-1, 1), scale)
end
precision.takesScale[SmoothL1Criterion.updateGradInput] = true

return SmoothL1Criterion
