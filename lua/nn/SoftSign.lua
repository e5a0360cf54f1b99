-- A slowly saturating alternative to tanh: `x / (1 + |x|)`.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.SoftSign : nn.Module
local SoftSign = torch.class("nn.SoftSign", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function SoftSign:updateOutput(input)
  check.tensor("input", input)
  kernels.softsign(self.output, input)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SoftSign:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.softsign_grad(self.gradInput, gradOutput, input)
  return self.gradInput
end

return SoftSign
