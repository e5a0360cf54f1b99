-- A gated linear unit (Shazeer, 2020): the activation of the first half of the last dimension, times
-- the second half.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local lastForward = require("gt.nn.lastForward")
local layers, torch = require("gt.nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")
local stock = require("gtrun.base.stock")

---@class gt.nn.Gated : gt.nn.Composite
local Gated, parent = torch.class("gt.nn.Gated", "gt.nn.Composite", layers)

---@param activation? nn.Module gt.nn.SiLU by default
function Gated:__init(activation)
  parent.__init(self)
  self:add(activation or layers.SiLU())
end

---@param tensor torch.Tensor
---@return torch.Tensor gates
---@return torch.Tensor values
local function halves(tensor)
  check.tensor("input", tensor)
  local last = tensor:dim()
  if last == 0 or tensor:size(last) % 2 ~= 0 then
    errors.raise("expected an even count of features, got %s", errors.describe(tensor))
  end
  local half = tensor:size(last) // 2
  return tensor:narrow(last, 1, half), tensor:narrow(last, half + 1, half)
end

---@param tensor torch.Tensor
---@return torch.Tensor[]
local function listHalves(tensor)
  return { halves(tensor) }
end

---These are a transformer's widest tensors. So an activation that is one formula is worked out in
---place, and again in the backward pass, and keeps no tensors of its own.
---@param activation nn.Module
---@return string? kernel
local function formulaOf(activation)
  return activation.kernel
      and stock.runs(activation, "updateOutput", "updateGradInput", "backward", "accGradParameters")
      and activation:kernel()
    or nil
end

---@param input torch.Tensor
---@return torch.Tensor output
function Gated:updateOutput(input)
  lastForward.note(self, input)
  check.tensor("input", input)
  local parts = scratch.views(self, "halves", input, listHalves)
  local formula = formulaOf(self.modules[1])
  if formula then
    kernels[formula](self.output, parts[1])
    return self.output:cmul(parts[2])
  end
  return self.output:cmul(self:forwardChain(1, 1, parts[1]), parts[2])
end

---@param pass gt.nn.Pass
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function Gated:retrace(pass, input, gradOutput, factor)
  local activation, gates, values = self.modules[1], halves(input)
  local formula = formulaOf(activation)
  check.forwarded((formula and self or activation).output:isSameSizeAs(values))
  check.sameSize("gradOutput", gradOutput, values)
  local gradInput = self.gradInput or scratch.like(self, "gradInput", input)
  if formula and self.propagates[pass] then
    local gradGates, gradValues = halves(precision.forget(gradInput:resizeAs(input)))
    -- Half gradients are stored times a scale, which a plain value among them would undo.
    local isHalf = precision.isHalf[debug.getmetatable(input)]
    local activated = isHalf and scratch.like(self, "activated", input) or gradValues
    kernels[formula](activated, gates)
    gradValues:cmul(gradOutput, activated)
    kernels[formula .. "_grad"](gradGates, gradGates:cmul(gradOutput, values), gates)
  end
  if formula then
    return gradInput
  end
  local gradActivated = scratch.like(self, "gradActivated", input):cmul(gradOutput, values)
  if not self.propagates[pass] then
    self:retraceChain(1, 1, pass, gates, gradActivated, factor)
    return gradInput
  end
  local gradGates, gradValues = halves(precision.forget(gradInput:resizeAs(input)))
  gradValues:cmul(gradOutput, activation.output)
  gradGates:copy(self:retraceChain(1, 1, pass, gates, gradActivated, factor))
  return gradInput
end

return Gated
