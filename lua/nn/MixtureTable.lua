-- A mixture of experts: their sum, weighted by a gate.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local ipairs = ipairs

---    output[n] = sum over e of gater[n][e] * experts[e][n]
---
---The input is `{gater, experts}`. The gater is N x E, or a vector for one sample. The experts are
---a table of E tensors, or one tensor.
---@class nn.MixtureTable : nn.Module
---@field dim? integer along which the experts lie, if they are one tensor
local MixtureTable, parent = torch.class("nn.MixtureTable", "nn.Module", nn)

---@param dim? integer along which the experts lie, if they are one tensor; by default the gater's
---last
function MixtureTable:__init(dim)
  parent.__init(self)
  self.dim, self.gradInput = dim, {}
end

---@param self nn.MixtureTable
---@param experts any
---@param gater torch.Tensor
---@return torch.Tensor[]
local function listOf(self, experts, gater)
  if not torch.isTensor(experts) then
    check.list("the experts", experts)
    return experts
  end
  local dim, list = check.dimension(experts, self.dim or gater:dim()), {}
  for i = 1, experts:size(dim) do
    list[i] = experts:dim() > 1 and experts:select(dim, i) or experts:narrow(1, i, 1)
  end
  return list
end

---@param self nn.MixtureTable
---@param input any
---@return torch.Tensor gates with a row for each sample
---@return torch.Tensor[] experts
local function operands(self, input)
  check.list("input", input)
  local gates = rows.of("the gater", input[1])
  local experts = listOf(self, input[2], input[1])
  if #experts ~= gates:size(2) then
    errors.raise(
      "expected %d experts, one for each column of the gater, got %d",
      gates:size(2),
      #experts
    )
  end
  return gates, experts
end

---@param gates torch.Tensor
---@param i integer
---@param expert torch.Tensor
---@return torch.Tensor view with as many elements as the expert
local function gate(gates, i, expert)
  return gates:narrow(2, i, 1):expand(gates:size(1), expert:nElement() // gates:size(1))
end

---@param input any
---@return torch.Tensor output
function MixtureTable:updateOutput(input)
  local gates, experts = operands(self, input)
  self.output:resizeAs(experts[1]):zero()
  for i, expert in ipairs(experts) do
    precision.markSum(self.output):addcmul(expert, gate(gates, i, expert))
  end
  return self.output
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function MixtureTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gates, experts = operands(self, input)
  self.gradInput = utils.recursiveResizeAs(self.gradInput, input)
  local gradGates, gradExperts = operands(self, self.gradInput)
  precision.forget(gradGates)
  if torch.isTensor(self.gradInput[2]) then
    precision.forget(self.gradInput[2])
  end
  local product, sums = scratch.like(self, "product", gates), scratch.like(self, "sums", gates)
  for i, expert in ipairs(experts) do
    gradExperts[i]:copy(product:cmul(gradOutput, gate(gates, i, expert)))
    gradGates
      :narrow(2, i, 1)
      :copy(sums:sum(product:cmul(gradOutput, expert):view(gates:size(1), -1), 2))
  end
  return self.gradInput
end

return MixtureTable
