-- Limits each element to a range: `min(max(x, low), high)`. The slope at the limits is 0.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.HardTanh : nn.Module
---@field min_val number
---@field max_val number
---@field inplace? boolean overwrite the input, and in backward gradOutput
local HardTanh, parent = torch.class("nn.HardTanh", "nn.Module", nn)

HardTanh.min_val, HardTanh.max_val = -1, 1 -- for saved layers from before those fields

---@param low? number -1 by default
---@param high? number 1 by default
---@param inplace? boolean true overwrites the input, which saves memory; false by default
function HardTanh:__init(low, high, inplace)
  parent.__init(self)
  self.min_val, self.max_val =
    check.number("the minimum", low or -1), check.number("the maximum", high or 1)
  self.inplace = check.flag("inplace", inplace) or false
  if self.min_val >= self.max_val then
    errors.raise("expected a minimum below the maximum, got %s and %s", self.min_val, self.max_val)
  end
end

---The range that it clamps to.
---@return number low
---@return number high
---@nodoc
function HardTanh:limits()
  return self.min_val, self.max_val
end

---@param input torch.Tensor
---@return torch.Tensor output
function HardTanh:updateOutput(input)
  check.tensor("input", input)
  return self.inplace and self.output:set(input:clamp(self:limits()))
    or self.output:clamp(input, self:limits())
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function HardTanh:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.clamp_grad(
    self.inplace and gradOutput or self.gradInput,
    gradOutput,
    input,
    self:limits()
  )
  return self.inplace and self.gradInput:set(gradOutput) or self.gradInput
end

return HardTanh
