-- Adds a number, or one tensor to each sample.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

---    output = input + constant
---@class nn.AddConstant : nn.Module
---@field constant_scalar number|torch.Tensor
---@field inplace boolean overwrite the input, which backward then restores
local AddConstant, parent = torch.class("nn.AddConstant", "nn.Module", nn)

---@param constant number|torch.Tensor a number, or a tensor shaped like one sample
---@param inplace? boolean true overwrites the input, which saves memory; false by default
function AddConstant:__init(constant, inplace)
  parent.__init(self)
  self.constant_scalar = torch.isTensor(constant) and constant
    or check.number("the constant", constant)
  self.inplace = check.flag("inplace", inplace) or false
end

---@param constant any
---@param input torch.Tensor
---@return number|torch.Tensor addend with an element for each of the input's
local function repeated(constant, input)
  if torch.isTensor(constant) and input:dim() == constant:dim() + 1 then
    return utils.addSingletonDimension(constant):expandAs(input)
  end
  return constant
end

---@param input torch.Tensor
---@return torch.Tensor output
function AddConstant:updateOutput(input)
  check.tensor("input", input)
  local addend = repeated(self.constant_scalar, input)
  if self.inplace then
    return self.output:set(input:add(addend))
  end
  self.output:add(input, addend)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function AddConstant:updateGradInput(input, gradOutput)
  check.tensor("gradOutput", gradOutput)
  if self.gradInput and self.inplace then
    self.gradInput:set(gradOutput)
    input:csub(repeated(self.constant_scalar, input))
  elseif self.gradInput then
    self.gradInput:resizeAs(gradOutput):copy(gradOutput)
  end
  return self.gradInput
end

return AddConstant
