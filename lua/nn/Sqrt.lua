-- The square root of each element. The slope at 0 is 0.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---    output = sqrt(input + eps)
---@class nn.Sqrt : nn.Module
---@field eps? number is added first
local Sqrt, parent = torch.class("nn.Sqrt", "nn.Module", nn)

---@param eps? number 0 by default
function Sqrt:__init(eps)
  parent.__init(self)
  self.eps = check.number("eps", eps or 0)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Sqrt:updateOutput(input)
  check.tensor("input", input)
  return self.output:add(input, self.eps or 0):sqrt()
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Sqrt:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.guarded_quotient(self.gradInput, gradOutput, self.output, 0.5)
  return self.gradInput
end

return Sqrt
