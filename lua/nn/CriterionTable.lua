-- A criterion as a layer, whose input is `{input, target}` and whose output is the loss, a number.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local unpack = table.unpack

---@class nn.CriterionTable : nn.Module
---@field criterion nn.Criterion
local CriterionTable, parent = torch.class("nn.CriterionTable", "nn.Module", nn)

---@param criterion nn.Criterion
function CriterionTable:__init(criterion)
  parent.__init(self)
  check.criterion(criterion)
  self.criterion, self.gradInput = criterion, { criterion.gradInput }
end

---@param input any
---@return any output
function CriterionTable:updateOutput(input)
  check.list("input", input)
  self.output = self.criterion:updateOutput(unpack(input))
  return self.output
end

---@param input any
---@return any gradInput
function CriterionTable:updateGradInput(input)
  self.gradInput = {
    self.criterion:updateGradInput(input[1], input[2]),
    scratch.gradients(self.gradInput and self.gradInput[2], input[2]),
  }
  return self.gradInput
end

return CriterionTable
