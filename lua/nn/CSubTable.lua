-- The difference of two tensors: `{a, b}` becomes `a - b`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.CSubTable : nn.Module
local CSubTable, parent = torch.class("nn.CSubTable", "nn.Module", nn)

function CSubTable:__init()
  parent.__init(self)
  self.gradInput = {}
end

---@param input any
---@return torch.Tensor output
function CSubTable:updateOutput(input)
  check.pair("input", input)
  return self.output:csub(input[1], input[2])
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function CSubTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput = scratch.list(self.gradInput, input)
  gradInput[1]:resizeAs(input[1]):copy(gradOutput)
  gradInput[2]:resizeAs(input[2]):copy(gradOutput):neg()
  return gradInput
end

return CSubTable
