-- Zeroes the elements within lambda of 0.

local check = require("nn.check")
local kernels = require("gt.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.HardShrink : nn.Module
---@field lambda number
local HardShrink, parent = torch.class("nn.HardShrink", "nn.Module", nn)

---@param lambda? number 0.5 by default
function HardShrink:__init(lambda)
  parent.__init(self)
  self.lambda = check.number("lambda", lambda or 0.5)
end

---@param input torch.Tensor
---@return torch.Tensor output
function HardShrink:updateOutput(input)
  check.tensor("input", input)
  kernels.shrink(self.output, input, self.lambda, 0)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function HardShrink:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.shrink_grad(self.gradInput, gradOutput, input, self.lambda)
  return self.gradInput
end

return HardShrink
