-- A weighted sum of criteria, each with its own entry of the input and of the target.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local stock = require("gtrun.base.stock")

local type = type

---    loss = sum of weight[i] * criterion[i](input[i], target[i])
---
---It suits a model with several outputs. Give it its criteria with `add(criterion [, weight])`.
---@class nn.ParallelCriterion : nn.MultiCriterion
---@field repeatTarget? boolean all get the whole target
local ParallelCriterion, parent = torch.class("nn.ParallelCriterion", "nn.MultiCriterion", nn)
require("nn.internal.passFor")(ParallelCriterion, "nn.Criterion")

---@param repeatTarget? boolean true gives every criterion the whole target; false by default
function ParallelCriterion:__init(repeatTarget)
  parent.__init(self)
  self.repeatTarget, self.gradInput = repeatTarget, {}
end

---@param what string
---@param list any
---@param i integer
---@return any
local function entry(what, list, i)
  if not (torch.isTensor(list) or type(list) == "table" and list[i] ~= nil) then
    errors.raise(
      "expected %s to have an entry for criterion %d, got %s",
      what,
      i,
      errors.describe(list)
    )
  end
  return list[i]
end

---A script's own criterion may do without one, and Torch7 gave it nil.
---@param criterion nn.Criterion
---@return boolean
local function needsTarget(criterion)
  return stock.functions[criterion.updateOutput] and not torch.isTypeOf(criterion, "nn.L1Cost")
end

---@param input any
---@param target any
---@param i integer
---@return any input of criterion i
---@return any target
---@nodoc
function ParallelCriterion:operands(input, target, i)
  if self.repeatTarget then
    return entry("the input", input, i), target
  elseif type(target) == "table" and target[i] == nil and not needsTarget(self.criterions[i]) then
    return entry("the input", input, i), nil
  end
  return entry("the input", input, i), entry("the target", target, i)
end

---@param i integer
---@return any part of gradInput to which criterion i adds
---@nodoc
function ParallelCriterion:gradientOf(i)
  return self.gradInput[i]
end

return ParallelCriterion
