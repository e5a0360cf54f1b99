-- Sums along a dimension.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.Sum : nn.Module
---@field dimension integer a negative one counts from the last
---@field nInputDims? integer of one sample
---@field sizeAverage? boolean
---@field squeeze? boolean false keeps the dimension, with size 1
local Sum, parent = torch.class("nn.Sum", "nn.Module", nn)

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
---@param sizeAverage? boolean true gives the mean; false by default
---@param squeeze? boolean false keeps the dimension, with size 1; true by default
function Sum:__init(dimension, nInputDims, sizeAverage, squeeze)
  parent.__init(self)
  self.dimension, self.nInputDims = check.number("the dimension", dimension or 1), nInputDims
  self.sizeAverage, self.squeeze = sizeAverage or false, check.flag("squeeze", squeeze) ~= false
end

---@param input torch.Tensor
---@return torch.Tensor output
function Sum:updateOutput(input)
  check.tensor("input", input)
  local dim, output = check.dimension(input, self.dimension, self.nInputDims), self.output
  if self.sizeAverage then
    output:mean(input, dim)
  else
    output:sum(input, dim)
  end
  return self.squeeze ~= false and output:dim() > 1 and output:set(output:select(dim, 1)) or output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Sum:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local dim = check.dimension(input, self.dimension, self.nInputDims)
  local spread = gradOutput:contiguous():viewAs(input:narrow(dim, 1, 1)):expandAs(input)
  return self.gradInput:div(spread, self.sizeAverage and input:size(dim) or 1)
end

return Sum
