-- Concatenates a table of tensors along a dimension.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---They must agree in every other dimension: `nn.JoinTable(2)` turns N x A and N x B into N x (A +
---B).
---@class nn.JoinTable : nn.Module
---@field dimension integer a negative one counts from the last
---@field nInputDims? integer of one sample; an input with one more is a batch
local JoinTable, parent = torch.class("nn.JoinTable", "nn.Module", nn)

---@param dimension integer a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
function JoinTable:__init(dimension, nInputDims)
  parent.__init(self)
  self.dimension, self.nInputDims = check.number("the dimension", dimension), nInputDims
  self.gradInput = {}
end

---The first tensor decides the result's dimensions, so N x C joins N x C x 1 x 1 either way round.
---@param input torch.Tensor[]
---@param dim integer
---@return torch.Tensor[] parts
local function shapedAsFirst(input, dim)
  local parts, first = input, input[1]
  local wanted = first:dim()
  for i = 2, #input do
    local part = input[i]
    local dims = torch.isTensor(part) and part:dim() or 0
    if
      dims >= dim
      and dims ~= wanted
      and part:nElement() // part:size(dim) == first:nElement() // first:size(dim)
    then
      local sizes = first:size()
      sizes[dim] = part:size(dim)
      parts = parts == input and table.move(input, 1, #input, 1, {}) or parts
      parts[i] = part:contiguous():view(sizes)
    end
  end
  return parts
end

---@param input torch.Tensor[]
---@return torch.Tensor output
function JoinTable:updateOutput(input)
  check.list("input", input)
  local dim = check.dimension(input[1], self.dimension, self.nInputDims)
  scratch.join(self.output, shapedAsFirst(input, dim), dim)
  return self.output
end

---@param input torch.Tensor[]
---@param gradOutput torch.Tensor
---@return torch.Tensor[]? gradInput
function JoinTable:updateGradInput(input, gradOutput)
  local gradInput = self.gradInput
  if not gradInput then
    return nil
  end
  check.list("input", input)
  check.sameSize("gradOutput", gradOutput, self.output)
  local dim, first = check.dimension(input[1], self.dimension, self.nInputDims), 1
  for i = 1, #input do
    local part, length = gradInput[i] or input[i].new(), input[i]:size(dim)
    gradInput[i] = part:resizeAs(input[i]):copy(gradOutput:narrow(dim, first, length))
    first = first + length
  end
  return scratch.trim(gradInput, #input)
end

return JoinTable
