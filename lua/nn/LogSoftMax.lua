-- Log-softmax over the first dimension of a 1-D or 3-D input, or the second of a 2-D or 4-D one.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.LogSoftMax : nn.Module
local LogSoftMax = torch.class("nn.LogSoftMax", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function LogSoftMax:updateOutput(input)
  check.tensor("input", input)
  kernels.softmax(self.output, input, true)
  return self.output
end

---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function LogSoftMax:updateGradInput(_, gradOutput)
  if self.gradInput then
    kernels.softmax_grad(self.gradInput, gradOutput, self.output, true)
  end
  return self.gradInput
end

return LogSoftMax
