-- The exponential linear unit: `x` if it is positive, else `alpha * (exp(x) - 1)`.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

local format = string.format

---@class nn.ELU : nn.Module
---@field alpha number
---@field inplace? boolean overwrite the input, and in backward gradOutput
local ELU, parent = torch.class("nn.ELU", "nn.Module", nn)

---@param alpha? number 1 by default
---@param inplace? boolean true overwrites the input, which saves memory; false by default
function ELU:__init(alpha, inplace)
  parent.__init(self)
  self.alpha, self.inplace =
    check.number("alpha", alpha or 1), check.flag("inplace", inplace) or false
end

---@param input torch.Tensor
---@return torch.Tensor output
function ELU:updateOutput(input)
  check.tensor("input", input)
  kernels.elu(self.inplace and input or self.output, input, self.alpha)
  return self.inplace and self.output:set(input) or self.output
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function ELU:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.elu_grad(
    self.inplace and gradOutput or self.gradInput,
    gradOutput,
    self.output,
    self.alpha
  )
  return self.inplace and self.gradInput:set(gradOutput) or self.gradInput
end

---@return string
function ELU:__tostring__()
  return format("%s (alpha:%f)", torch.type(self), self.alpha)
end

return ELU
