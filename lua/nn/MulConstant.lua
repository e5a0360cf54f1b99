-- Multiplies by a number.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

---    output = input * factor
---@class nn.MulConstant : nn.Module
---@field constant_scalar number
---@field inplace boolean overwrite the input, which backward then restores
local MulConstant, parent = torch.class("nn.MulConstant", "nn.Module", nn)

---@param factor number
---@param inplace? boolean true overwrites the input, which saves memory; false by default
function MulConstant:__init(factor, inplace)
  parent.__init(self)
  self.constant_scalar = check.number("the factor", factor)
  self.inplace = check.flag("inplace", inplace) or false
  if self.inplace and factor == 0 then
    errors.raise("in place, the factor must not be 0, as backward divides by it")
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function MulConstant:updateOutput(input)
  check.tensor("input", input)
  if self.inplace then
    return self.output:set(input:mul(self.constant_scalar))
  end
  self.output:mul(input, self.constant_scalar)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function MulConstant:updateGradInput(input, gradOutput)
  check.tensor("gradOutput", gradOutput)
  if self.gradInput and self.inplace then
    self.gradInput:set(gradOutput:mul(self.constant_scalar))
    input:div(self.constant_scalar)
  elseif self.gradInput then
    self.gradInput:mul(gradOutput, self.constant_scalar)
  end
  return self.gradInput
end

return MulConstant
