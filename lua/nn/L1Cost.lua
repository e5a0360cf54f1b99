-- The sum of the absolute values of the input. It takes no target.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---@class nn.L1Cost : nn.Criterion
local L1Cost = torch.class("nn.L1Cost", "nn.Criterion", nn)

---@param input torch.Tensor
---@return number loss
function L1Cost:updateOutput(input)
  check.tensor("input", input)
  return loss.total(self, loss.input(self, input):abs())
end

---@param input torch.Tensor
---@param _target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function L1Cost:updateGradInput(input, _target, scale)
  return loss.gradient(self, input, loss.input(self, input):sign(), scale)
end
precision.takesScale[L1Cost.updateGradInput] = true

return L1Cost
