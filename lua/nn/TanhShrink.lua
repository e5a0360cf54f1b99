-- Each element less its hyperbolic tangent: `x - tanh(x)`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.TanhShrink : nn.Module
local TanhShrink = torch.class("nn.TanhShrink", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function TanhShrink:updateOutput(input)
  check.tensor("input", input)
  return self.output:csub(input, scratch.like(self, "tanh", input):tanh(input))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function TanhShrink:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:cmul(gradOutput, scratch.like(self, "tanh", input):tanh(input):pow(2))
end

return TanhShrink
