-- `nn.SoftMax` of the negated input.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.SoftMin : nn.Module
local SoftMin = torch.class("nn.SoftMin", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function SoftMin:updateOutput(input)
  check.tensor("input", input)
  kernels.softmax(self.output, scratch.like(self, "negated", input):neg(input), false)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SoftMin:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.softmax_grad(
    self.gradInput,
    scratch.like(self, "negated", input):neg(gradOutput),
    self.output,
    false
  )
  return self.gradInput
end

return SoftMin
