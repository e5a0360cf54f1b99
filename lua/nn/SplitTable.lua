-- The table of a tensor's slices along a dimension, which are views of it.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---`nn.SplitTable(2)` turns N x T x D into a table of T tensors of N x D.
---@class nn.SplitTable : nn.Module
---@field dimension integer a negative one counts from the last
---@field nInputDims? integer of one sample; an input with one more is a batch
local SplitTable, parent = torch.class("nn.SplitTable", "nn.Module", nn)

---@param dimension integer a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
function SplitTable:__init(dimension, nInputDims)
  parent.__init(self)
  self.dimension, self.nInputDims = check.number("the dimension", dimension), nInputDims
end

---@param input torch.Tensor
---@return torch.Tensor[] output
function SplitTable:updateOutput(input)
  local dim, slices = check.dimension(input, self.dimension, self.nInputDims), {}
  for i = 1, input:size(dim) do
    slices[i] = input:select(dim, i)
  end
  self.output = slices
  return slices
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor[]
---@return torch.Tensor? gradInput
function SplitTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.list("gradOutput", gradOutput)
  local dim = check.dimension(input, self.dimension, self.nInputDims)
  precision.forget(self.gradInput:resizeAs(input))
  for i = 1, input:size(dim) do
    check.tensor("each slice's gradient", gradOutput[i])
    self.gradInput:narrow(dim, i, 1):copy(gradOutput[i])
  end
  return self.gradInput
end

return SplitTable
