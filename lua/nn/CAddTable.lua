-- Adds up a table of tensors, as a residual connection needs.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---    output = input[1] + input[2] + ...
---
---All have the same number of elements, and the output is shaped like the first.
---
---```lua
---local branches = nn.ConcatTable():add(nn.Linear(4, 4)):add(nn.Identity())
---local residual = nn.Sequential():add(branches):add(nn.CAddTable())
---assert(residual:forward(torch.randn(2, 4)):size(2) == 4)
---```
---@class nn.CAddTable : nn.Module
---@field inplace? boolean add into the first input, and hand gradOutput back without copying it
local CAddTable, parent = torch.class("nn.CAddTable", "nn.Module", nn)

---@param inplace? boolean true adds into the first input; false by default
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
