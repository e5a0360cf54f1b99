-- The square of each element.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.Square : nn.Module
local Square = torch.class("nn.Square", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Square:updateOutput(input)
  check.tensor("input", input)
  return self.output:cmul(input, input)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Square:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.scaled_product(self.gradInput, input, gradOutput, 2)
  return self.gradInput
end

return Square
