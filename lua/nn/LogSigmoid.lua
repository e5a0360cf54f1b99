-- The logarithm of the sigmoid: `-log(1 + exp(-x))`.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.LogSigmoid : nn.Module
local LogSigmoid = torch.class("nn.LogSigmoid", "nn.Module", nn)

local LINEAR_FROM = 40 -- beyond this, log(1 + exp(x)) is x even in double

---@param input torch.Tensor
---@return torch.Tensor output
function LogSigmoid:updateOutput(input)
  check.tensor("input", input)
  kernels.softplus(self.output, input, -1, LINEAR_FROM)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function LogSigmoid:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.softplus_grad(self.gradInput, gradOutput, input, -1)
  return self.gradInput
end

return LogSigmoid
