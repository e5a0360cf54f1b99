-- Moves each element towards 0 by at most lambda.

local check = require("nn.check")
local kernels = require("gt.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.SoftShrink : nn.Module
---@field lambda number
local SoftShrink, parent = torch.class("nn.SoftShrink", "nn.Module", nn)

---@param lambda? number 0.5 by default
function SoftShrink:__init(lambda)
  parent.__init(self)
  self.lambda = check.number("lambda", lambda or 0.5)
end

---@param input torch.Tensor
---@return torch.Tensor output
function SoftShrink:updateOutput(input)
  check.tensor("input", input)
  kernels.shrink(self.output, input, self.lambda, self.lambda)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SoftShrink:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.shrink_grad(self.gradInput, gradOutput, input, self.lambda)
  return self.gradInput
end

return SoftShrink
