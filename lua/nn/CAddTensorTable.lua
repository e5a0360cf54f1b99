-- Adds one tensor to each of a table of tensors: `{x, {a, b, ...}}` becomes `{x + a, x + b, ...}`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local ipairs = ipairs

---@class nn.CAddTensorTable : nn.Module
local CAddTensorTable, parent = torch.class("nn.CAddTensorTable", "nn.Module", nn)

function CAddTensorTable:__init()
  parent.__init(self)
  self.output, self.gradInput = {}, {}
end

---@param input any
---@return any output
function CAddTensorTable:updateOutput(input)
  check.list("input", input)
  check.list("the second input", input[2])
  self.output = scratch.list(self.output, input[2])
  for i, sum in ipairs(self.output) do
    sum:add(input[1], input[2][i])
  end
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function CAddTensorTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.list("gradOutput", gradOutput)
  local one, many = self.gradInput[1] or input[1].new(), scratch.list(self.gradInput[2], input[2])
  one:resizeAs(input[1]):zero()
  for i, part in ipairs(many) do
    precision.markSum(one):add(part:resizeAs(input[2][i]):copy(gradOutput[i]))
  end
  self.gradInput = { one, many }
  return self.gradInput
end

return CAddTensorTable
