-- Ignores its input's values, and gives a fixed tensor.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

local type = type
local unpack = table.unpack

---@class nn.Constant : nn.Module
---@field value torch.Tensor
---@field nInputDim? integer of one sample
local Constant, parent = torch.class("nn.Constant", "nn.Module", nn)

---@param value torch.Tensor|number a number becomes a vector of one element
---@param nInputDim? integer the dimensions of one sample. An input with more is a batch, and gets a
---copy for each sample
function Constant:__init(value, nInputDim)
  parent.__init(self)
  local tensor = type(value) == "number" and torch.Tensor({ value }) or value
  check.tensor("the value", tensor)
  self.value = tensor --[[@as torch.Tensor]]
  self.nInputDim = nInputDim
end

---@param input torch.Tensor
---@return any output
function Constant:updateOutput(input)
  check.tensor("input", input)
  local value = self.value
  if self.nInputDim and input:dim() > self.nInputDim then
    value = utils.addSingletonDimension(value):expand(input:size(1), unpack(value:size():totable()))
  end
  return self.output:resizeAs(value):copy(value)
end

---@param input torch.Tensor
---@param _gradOutput any
---@return torch.Tensor? gradInput
function Constant:updateGradInput(input, _gradOutput)
  if not self.gradInput then
    return nil
  end
  return self.gradInput:resizeAs(input):zero()
end

return Constant
