-- The largest element along a dimension. Of equal ones, the first gets the gradient.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---The dimension is removed, unless it is the only one.
---@class nn.Max : nn.Module
---@field dimension integer a negative one counts from the last
---@field nInputDims? integer of one sample
local Max, parent = torch.class("nn.Max", "nn.Module", nn)

Max.reduction = "max"

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
function Max:__init(dimension, nInputDims)
  parent.__init(self)
  self.dimension, self.nInputDims = check.number("the dimension", dimension or 1), nInputDims
end

---@param input torch.Tensor
---@return torch.Tensor output
function Max:updateOutput(input)
  check.tensor("input", input)
  local dim, output = check.dimension(input, self.dimension, self.nInputDims), self.output
  self._indices = scratch.longs(self, "indices", input)
  torch[self.reduction](output, self._indices, input, dim)
  return output:dim() > 1 and output:set(output:select(dim, 1)) or output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Max:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local dim = check.dimension(input, self.dimension, self.nInputDims)
  check.forwarded(self._indices)
  return self.gradInput
    :resizeAs(input)
    :zero()
    :scatter(dim, self._indices, gradOutput:contiguous():viewAs(self._indices))
end

---@return self
function Max:clearState()
  self._indices, self._output = nil, nil
  return parent.clearState(self)
end

return Max
