-- Adds up a table of tensors.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---@class nn.CAddTable : nn.Module
---@field inplace? boolean add into the first input, and hand gradOutput back without copying it
local CAddTable, parent = torch.class("nn.CAddTable", "nn.Module", nn)

---@param inplace? boolean
function CAddTable:__init(inplace)
  parent.__init(self)
  self.inplace = inplace
  self.gradInput = {}
end

---@param input torch.Tensor[]
---@return torch.Tensor output
function CAddTable:updateOutput(input)
  check.list("input", input)
  local output, first = self.output, input[1]
  check.tensor("the first input", first)
  if self.inplace then
    output:set(first)
  else
    output:resizeAs(first):copy(first)
  end
  if #input > 2 then
    precision.markSum(output)
  end
  for i = 2, #input do
    output:add(input[i])
  end
  return output
end

---@param input torch.Tensor[]
---@param gradOutput torch.Tensor
---@return torch.Tensor[]? gradInput
function CAddTable:updateGradInput(input, gradOutput)
  local gradInput = self.gradInput
  if not gradInput then
    return nil
  end
  check.list("input", input)
  for i = 1, #input do
    local part = gradInput[i] or input[i].new()
    gradInput[i] = self.inplace and part:set(gradOutput) or part:resizeAs(input[i]):copy(gradOutput)
  end
  return scratch.trim(gradInput, #input)
end

return CAddTable
