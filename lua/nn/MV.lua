-- The product of a matrix and a vector, or of batches of them.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

---The input is `{matrix, vector}`. M x K and K give M; N x M x K and N x K give N x M.
---@class nn.MV : nn.Module
---@field trans boolean
local MV, parent = torch.class("nn.MV", "nn.Module", nn)

---@param trans? boolean true transposes the matrix first; false by default
function MV:__init(trans)
  parent.__init(self)
  self.trans = trans or false
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param input any
---@return torch.Tensor matrices a batch
---@return torch.Tensor columns a batch
local function operands(input)
  check.pair("input", input)
  local matrix, vector = input[1], input[2]
  if matrix:dim() ~= vector:dim() + 1 or vector:dim() < 1 or vector:dim() > 2 then
    errors.raise(
      "expected a matrix and a vector, or batches of them, got %s and %s",
      errors.describe(matrix),
      errors.describe(vector)
    )
  end
  return matrix:dim() == 2 and utils.addSingletonDimension(matrix) or matrix,
    utils.addSingletonDimension(rows.of("the vector", vector), 3)
end

---@param input any
---@return torch.Tensor output
function MV:updateOutput(input)
  local matrices, columns = operands(input)
  local output = self.output:bmm(self.trans and matrices:transpose(2, 3) or matrices, columns)
  return (rows.shape(output:resize(output:size(1), output:size(2)), input[2]))
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function MV:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local matrices, columns = operands(input)
  local gradInput, slopes =
    scratch.list(self.gradInput, input),
    utils.addSingletonDimension(rows.of("gradOutput", gradOutput), 3)
  gradInput[2]:bmm(self.trans and matrices or matrices:transpose(2, 3), slopes):resizeAs(input[2])
  if self.trans then
    columns, slopes = slopes, columns
  end
  gradInput[1]:bmm(slopes, columns:transpose(2, 3)):resizeAs(input[1])
  return gradInput
end

return MV
