-- Views its input without one dimension of size 1, or without all of them.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

---@class nn.Squeeze : nn.Module
---@field dim? integer
---@field numInputDims? integer of one sample
local Squeeze, parent = torch.class("nn.Squeeze", "nn.Module", nn)

---@param dim? integer by default, every dimension of size 1
---@param numInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
function Squeeze:__init(dim, numInputDims)
  parent.__init(self)
  self.dim, self.numInputDims = dim and check.number("the dimension", dim), numInputDims
end

---Says how many dimensions one sample has, and returns the layer.
---@param count integer
---@return self
function Squeeze:setNumInputDims(count)
  self.numInputDims = count
  return self
end

---@param input torch.Tensor
---@return torch.Tensor output
function Squeeze:updateOutput(input)
  check.tensor("input", input)
  local batch = self.numInputDims and input:dim() == self.numInputDims + 1
  local only = self.dim and check.dimension(input, self.dim, self.numInputDims)
  local view = input
  for d = input:dim(), batch and 2 or 1, -1 do
    if view:size(d) == 1 and view:dim() > 1 and d == (only or d) then
      view = view:select(d, 1)
    end
  end
  return self.output:set(view)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Squeeze:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return (utils.contiguousView(self.gradInput, gradOutput, input:size()))
end

return Squeeze
