-- Views its input with a new dimension of size 1.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

---@class nn.Unsqueeze : nn.Module
---@field pos integer
---@field numInputDims? integer of one sample
local Unsqueeze, parent = torch.class("nn.Unsqueeze", "nn.Module", nn)

---@param position integer the place of the new dimension, from 1
---@param numInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
function Unsqueeze:__init(position, numInputDims)
  parent.__init(self)
  self.pos, self.numInputDims = check.size("the position", position), numInputDims
end

---Says how many dimensions one sample has, and returns the layer.
---@param count integer
---@return self
function Unsqueeze:setNumInputDims(count)
  self.numInputDims = count
  return self
end

---@param input torch.Tensor
---@return torch.Tensor output
function Unsqueeze:updateOutput(input)
  check.tensor("input", input)
  local leading = input:dim() - (self.numInputDims or input:dim())
  if leading < 0 then
    errors.raise(
      "expected %d dimensions or more, got %s",
      self.numInputDims,
      errors.describe(input)
    )
  end
  return (utils.addSingletonDimension(self.output, input, self.pos + leading))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Unsqueeze:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return (utils.contiguousView(self.gradInput, gradOutput, input:size()))
end

return Unsqueeze
