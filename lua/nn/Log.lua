-- The natural logarithm of each element.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---@class nn.Log : nn.Module
local Log = torch.class("nn.Log", "nn.Module", nn)

---@param input torch.Tensor
---@return torch.Tensor output
function Log:updateOutput(input)
  check.tensor("input", input)
  return self.output:log(input)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Log:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  if not precision.isHalf[debug.getmetatable(input)] then
    return self.gradInput:cdiv(gradOutput, input):resizeAs(input)
  end
  -- A probability that a half has rounded to 0, or nearly, must not give an infinite or NaN gradient.
  -- The quotient may be far larger than gradOutput, so it is taken in doubles, which carry no scale.
  local double = input:type():gsub("Half", "Double")
  local quotient = gradOutput:type(double)
  kernels.guarded_quotient(quotient, quotient, input:type(double), 1)
  quotient:clamp(-precision.LARGEST_HALF, precision.LARGEST_HALF)
  return self.gradInput:resizeAs(input):copy(precision.mayNarrow(quotient))
end

return Log
