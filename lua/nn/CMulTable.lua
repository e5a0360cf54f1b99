-- The element-wise product of a table of tensors.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---    output = input[1] * input[2] * ...
---
---All have the same number of elements, and the output is shaped like the first.
---@class nn.CMulTable : nn.Module
local CMulTable, parent = torch.class("nn.CMulTable", "nn.Module", nn)

function CMulTable:__init()
  parent.__init(self)
  self.gradInput = {}
end

---@param result torch.Tensor
---@param first torch.Tensor
---@param factors torch.Tensor[]
---@param skipped integer the place of the one to leave out
---@return torch.Tensor result
local function multiply(result, first, factors, skipped)
  local partial = first
  for i = 1, #factors do
    partial = i == skipped and partial or result:cmul(partial, factors[i])
  end
  return partial == result and result or result:resizeAs(first):copy(first)
end

---@param input torch.Tensor[]
---@return torch.Tensor output
function CMulTable:updateOutput(input)
  check.list("input", input)
  check.tensor("the first input", input[1])
  return (multiply(self.output, input[1], input, 1))
end

---@param input torch.Tensor[]
---@param gradOutput torch.Tensor
---@return torch.Tensor[]? gradInput
function CMulTable:updateGradInput(input, gradOutput)
  local gradInput = self.gradInput
  if not gradInput then
    return nil
  end
  check.list("input", input)
  for i = 1, #input do
    gradInput[i] = multiply(gradInput[i] or input[i].new(), gradOutput, input, i):resizeAs(input[i])
  end
  return scratch.trim(gradInput, #input)
end

return CMulTable
