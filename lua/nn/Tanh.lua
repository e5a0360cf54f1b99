-- The hyperbolic tangent of each element.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.Tanh : nn.Module
local Tanh = torch.class("nn.Tanh", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Tanh:updateOutput(input)
  check.tensor("input", input)
  self.output:tanh(input)
  return self.output
end

---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Tanh:updateGradInput(_, gradOutput)
  if self.gradInput then
    kernels.tanh_grad(self.gradInput, gradOutput, self.output)
  end
  return self.gradInput
end

return Tanh
