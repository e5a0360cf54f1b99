-- Raises each element to a power.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---    output = input ^ power
---@class nn.Power : nn.Module
---@field pow number
local Power, parent = torch.class("nn.Power", "nn.Module", nn)

---@param power number
function Power:__init(power)
  parent.__init(self)
  self.pow = check.number("the power", power)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Power:updateOutput(input)
  check.tensor("input", input)
  return self.output:pow(input, self.pow)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Power:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.power_grad(self.gradInput, gradOutput, input, self.pow)
  return self.gradInput
end

return Power
