-- The natural logarithm of each element.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.Log : nn.Module
local Log = torch.class("nn.Log", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Log:updateOutput(input)
  check.tensor("input", input)
  return self.output:log(input)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Log:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:cdiv(gradOutput, input):resizeAs(input)
end

return Log
