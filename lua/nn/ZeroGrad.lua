-- Stops the gradient: passes its input on, and zeros back.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.ZeroGrad : nn.Module
local ZeroGrad = torch.class("nn.ZeroGrad", "nn.Module", nn)

---@param input torch.Tensor
---@return any output
function ZeroGrad:updateOutput(input)
  check.tensor("input", input)
  return self.output:set(input)
end

---@param input torch.Tensor
---@param _gradOutput any
---@return torch.Tensor? gradInput
function ZeroGrad:updateGradInput(input, _gradOutput)
  if not self.gradInput then
    return nil
  end
  return self.gradInput:resizeAs(input):zero()
end

return ZeroGrad
