-- Copies its input with pairs of dimensions swapped.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local ipairs, type = ipairs, type

---`nn.Transpose({ 2, 3 })` turns N x A x B into N x B x A.
---@class nn.Transpose : nn.Module
---@field permutations integer[][]
---@field numInputDims? integer of one sample
local Transpose, parent = torch.class("nn.Transpose", "nn.Module", nn)

---@param ... integer[] pairs of dimensions, swapped in turn
function Transpose:__init(...)
  parent.__init(self)
  self.permutations = { ... }
  for _, pair in ipairs(self.permutations) do
    if type(pair) ~= "table" or #pair ~= 2 then
      errors.raise("expected pairs of dimensions such as {1, 2}, got %s", errors.describe(pair))
    end
  end
end

---Says how many dimensions one sample has, so that the pairs refer to a sample. Returns the layer.
---@param count integer
---@return self
function Transpose:setNumInputDims(count)
  self.numInputDims = count
  return self
end

---@param self nn.Transpose
---@param tensor torch.Tensor
---@param pair integer[]
---@return torch.Tensor view
local function swap(self, tensor, pair)
  local leading = tensor:dim() - (self.numInputDims or tensor:dim())
  return tensor:transpose(pair[1] + leading, pair[2] + leading)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Transpose:updateOutput(input)
  check.tensor("input", input)
  for _, pair in ipairs(self.permutations) do
    input = swap(self, input, pair)
  end
  return self.output:resizeAs(input):copy(input)
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Transpose:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  for i = #self.permutations, 1, -1 do
    gradOutput = swap(self, gradOutput, self.permutations[i])
  end
  return self.gradInput:resizeAs(gradOutput):copy(gradOutput)
end

return Transpose
