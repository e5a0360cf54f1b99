-- Joins a table of tensors along a dimension.

local check = require("nn.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.scratch")

---@class nn.JoinTable : nn.Module
---@field dimension integer a negative one counts from the last
---@field nInputDims? integer of one sample; an input with one more is a batch
local JoinTable, parent = torch.class("nn.JoinTable", "nn.Module", nn)

---@param dimension integer
---@param nInputDims? integer
function JoinTable:__init(dimension, nInputDims)
  parent.__init(self)
  self.dimension, self.nInputDims = check.number("the dimension", dimension), nInputDims
  self.gradInput = {}
end

---@param input torch.Tensor[]
---@return torch.Tensor output
function JoinTable:updateOutput(input)
  check.list("input", input)
  self.output:cat(input, check.dimension(input[1], self.dimension, self.nInputDims))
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
