-- `x` if it is above `threshold`, else `value`.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.Threshold : nn.Module
---@field threshold number
---@field val number
---@field inplace boolean overwrite the input, and in backward gradOutput
local Threshold, parent = torch.class("nn.Threshold", "nn.Module", nn)

---@param threshold? number 1e-6 by default
---@param value? number 0 by default
---@param inplace? boolean true overwrites the input, which saves memory; false by default
function Threshold:__init(threshold, value, inplace)
  parent.__init(self)
  self.threshold, self.val = threshold or 1e-6, value or 0
  if type(self.threshold) ~= "number" or type(self.val) ~= "number" then
    errors.raise(
      "expected numbers as threshold and value, got %s and %s",
      errors.describe(threshold),
      errors.describe(value)
    )
  end
  self.inplace = check.flag("inplace", inplace) or false
  self:validateParameters()
end

---In place, backward has only the output by which to tell the replaced values from the others.
---@nodoc
function Threshold:validateParameters()
  if self.inplace and self.val > self.threshold then
    errors.raise(
      "in place, the value %s must not exceed the threshold %s",
      self.val,
      self.threshold
    )
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function Threshold:updateOutput(input)
  check.tensor("input", input)
  local inplace = self.inplace
  local result = inplace and input or self.output
  if self.threshold == 0 and self.val == 0 then
    kernels.relu(result, input)
  else
    self:validateParameters()
    kernels.threshold(result, input, self.threshold, self.val)
  end
  return inplace and self.output:set(input) or result
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Threshold:updateGradInput(input, gradOutput)
  local gradInput, inplace = self.gradInput, self.inplace
  if not gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.threshold_grad(inplace and gradOutput or gradInput, gradOutput, input, self.threshold)
  return inplace and gradInput:set(gradOutput) or gradInput
end

return Threshold
