-- The exponential of each element.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.Exp : nn.Module
local Exp = torch.class("nn.Exp", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Exp:updateOutput(input)
  check.tensor("input", input)
  return self.output:exp(input)
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Exp:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:cmul(self.output, gradOutput)
end

return Exp
