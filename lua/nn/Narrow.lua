-- Copies a range of the input along a dimension.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---    output = input:narrow(dimension, offset, length)
---@class nn.Narrow : nn.Module
---@field dimension integer a negative one counts from the last
---@field index integer if negative, all is kept but the last `length`
---@field length integer if negative, where the range ends, counted from the last
local Narrow, parent = torch.class("nn.Narrow", "nn.Module", nn)

---@param dimension integer counts the batch's too; a negative one counts from the last
---@param offset integer the first slice, from 1. If it is negative, all but the last `length`
---slices are kept
---@param length? integer 1 by default. If it is negative, the range ends that far from the end: -1
---is the last slice
function Narrow:__init(dimension, offset, length)
  parent.__init(self)
  self.dimension, self.index =
    check.number("the dimension", dimension), check.number("the offset", offset)
  self.length = check.number("the length", length or 1)
end

---@param self nn.Narrow
---@param tensor torch.Tensor
---@return torch.Tensor view
local function range(self, tensor)
  local dim = check.dimension(tensor, self.dimension)
  local size, first, length = tensor:size(dim), self.index, self.length
  length = length < 0 and size + length + 2 - first or length
  return first < 0 and tensor:narrow(dim, 1, size - length) or tensor:narrow(dim, first, length)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Narrow:updateOutput(input)
  check.tensor("input", input)
  local part = range(self, input)
  self.output = self.output:typeAs(input)
  return self.output:resizeAs(part):copy(part)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Narrow:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  self.gradInput = self.gradInput:typeAs(input)
  range(self, self.gradInput:resizeAs(input):zero()):copy(gradOutput)
  return self.gradInput
end

return Narrow
