-- The logistic function: `1 / (1 + exp(-x))`.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.Sigmoid : nn.Module
local Sigmoid = torch.class("nn.Sigmoid", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Sigmoid:updateOutput(input)
  check.tensor("input", input)
  self.output:sigmoid(input)
  return self.output
end

---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Sigmoid:updateGradInput(_, gradOutput)
  if self.gradInput then
    kernels.sigmoid_grad(self.gradInput, gradOutput, self.output)
  end
  return self.gradInput
end

return Sigmoid
