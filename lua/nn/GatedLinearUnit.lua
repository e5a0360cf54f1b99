-- Multiplies the first half of a dimension by the sigmoid of the second.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---    output = a * sigmoid(b)
---
---`a` and `b` are the two halves of the input along `dim`, whose size halves.
---@class nn.GatedLinearUnit : nn.Module
---@field dim? integer the last by default
local GatedLinearUnit, parent = torch.class("nn.GatedLinearUnit", "nn.Module", nn)

---@param dim? integer the last by default
function GatedLinearUnit:__init(dim)
  parent.__init(self)
  self.dim = dim
end

---@param self nn.GatedLinearUnit
---@param tensor torch.Tensor
---@return torch.Tensor values
---@return torch.Tensor gates
local function halves(self, tensor)
  local dim = check.dimension(tensor, self.dim or -1)
  local half = tensor:size(dim) // 2
  if tensor:size(dim) ~= 2 * half then
    errors.raise("expected an even size of dimension %d, got %s", dim, errors.describe(tensor))
  end
  return tensor:narrow(dim, 1, half), tensor:narrow(dim, half + 1, half)
end

---@param input torch.Tensor
---@return torch.Tensor output
function GatedLinearUnit:updateOutput(input)
  check.tensor("input", input)
  local values, gates = halves(self, input)
  return self.output:sigmoid(gates):cmul(values)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function GatedLinearUnit:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local values, gates = halves(self, input)
  local gradValues, gradGates = halves(self, precision.forget(self.gradInput:resizeAs(input)))
  local open = scratch.like(self, "open", input):sigmoid(gates)
  gradValues:cmul(open, gradOutput)
  kernels.sigmoid_grad(gradGates, gradGates:cmul(values, gradOutput), open)
  return self.gradInput
end

return GatedLinearUnit
