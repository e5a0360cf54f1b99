-- The element-wise quotient of two tensors: `{a, b}` becomes `a / b`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.CDivTable : nn.Module
local CDivTable, parent = torch.class("nn.CDivTable", "nn.Module", nn)

function CDivTable:__init()
  parent.__init(self)
  self.gradInput = {}
end

---@param input any
---@return torch.Tensor output
function CDivTable:updateOutput(input)
  check.pair("input", input)
  return self.output:cdiv(input[1], input[2])
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function CDivTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput = scratch.list(self.gradInput, input)
  gradInput[1]:cdiv(gradOutput, input[2]):resizeAs(input[1])
  gradInput[2]:cdiv(input[1], input[2]):cmul(gradInput[1]):neg():resizeAs(input[2])
  return gradInput
end

return CDivTable
