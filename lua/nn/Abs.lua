-- The absolute value of each element. The slope at 0 is 1.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.Abs : nn.Module
local Abs = torch.class("nn.Abs", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Abs:updateOutput(input)
  check.tensor("input", input)
  return self.output:abs(input)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Abs:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.abs_grad(self.gradInput, gradOutput, input)
  return self.gradInput
end

return Abs
