-- Matrix multiplication of two matrices, or of two batches of them.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---The input is `{a, b}`. M x K and K x P give M x P; N x M x K and N x K x P give N x M x P.
---@class nn.MM : nn.Module
---@field transA boolean
---@field transB boolean
local MM, parent = torch.class("nn.MM", "nn.Module", nn)

---@param transA? boolean true transposes `a` first; false by default
---@param transB? boolean likewise for `b`
function MM:__init(transA, transB)
  parent.__init(self)
  self.transA, self.transB = transA or false, transB or false
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param matrices torch.Tensor
---@param wanted boolean
---@return torch.Tensor view
local function flip(matrices, wanted)
  return wanted and matrices:transpose(matrices:dim() - 1, matrices:dim()) or matrices
end

---@param result torch.Tensor
---@param a torch.Tensor
---@param transA boolean
---@param b torch.Tensor
---@param transB boolean
---@return torch.Tensor result
local function multiply(result, a, transA, b, transB)
  a, b = flip(a, transA), flip(b, transB)
  return a:dim() == 2 and scratch.product(result, a, b) or result:bmm(a, b)
end

---@param input any
---@return torch.Tensor output
function MM:updateOutput(input)
  check.pair("input", input)
  local a, b = input[1], input[2]
  if a:dim() ~= b:dim() or a:dim() < 2 or a:dim() > 3 then
    errors.raise(
      "expected two matrices or two batches of them, got %s and %s",
      errors.describe(a),
      errors.describe(b)
    )
  end
  return (multiply(self.output, a, self.transA, b, self.transB))
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function MM:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  check.sameSize("gradOutput", gradOutput, self.output)
  local gradInput, a, b = scratch.list(self.gradInput, input), input[1], input[2]
  if self.transA then
    multiply(gradInput[1], b, self.transB, gradOutput, true)
  else
    multiply(gradInput[1], gradOutput, false, b, not self.transB)
  end
  if self.transB then
    multiply(gradInput[2], gradOutput, true, a, self.transA)
  else
    multiply(gradInput[2], a, not self.transA, gradOutput, false)
  end
  return gradInput
end

return MM
