-- A weighted sum of criteria, which all get the same input and target.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local ipairs = ipairs

---    loss = sum of weight[i] * criterion[i](input, target)
---@class nn.MultiCriterion : nn.Criterion
---@field criterions nn.Criterion[]
---@field weights number[]
local MultiCriterion, parent = torch.class("nn.MultiCriterion", "nn.Criterion", nn)

function MultiCriterion:__init()
  parent.__init(self)
  self.criterions, self.weights = {}, {}
end

---Adds a criterion to the sum, and returns the whole, so that calls chain.
---@param criterion nn.Criterion
---@param weight? number 1 by default
---@return self
function MultiCriterion:add(criterion, weight)
  check.criterion(criterion)
  local place = #self.criterions + 1
  self.weights = torch.isStorage(self.weights) and torch.totable(self.weights) or self.weights
  self.criterions[place], self.weights[place] = criterion, check.number("the weight", weight or 1)
  return self
end

---@param input any
---@param target any
---@param _i integer
---@return any input of criterion i
---@return any target
---@nodoc
function MultiCriterion:operands(input, target, _i)
  return input, target
end

---@param _i integer
---@return any part of gradInput to which criterion i adds
---@nodoc
function MultiCriterion:gradientOf(_i)
  return self.gradInput
end

---@param input any
---@param target any
---@return number loss
function MultiCriterion:updateOutput(input, target)
  local total = 0
  for i, criterion in ipairs(self.criterions) do
    total = total + self.weights[i] * criterion:updateOutput(self:operands(input, target, i))
  end
  self.output = total
  return total
end

---@param input any
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function MultiCriterion:updateGradInput(input, target, scale)
  self.gradInput = scratch.gradients(self.gradInput, input)
  local uses = {}
  for _, criterion in ipairs(self.criterions) do
    uses[criterion] = (uses[criterion] or 0) + 1
  end
  for i, criterion in ipairs(self.criterions) do
    local own, wanted = self:operands(input, target, i)
    if uses[criterion] > 1 then -- it remembers only its last forward
      criterion:updateOutput(own, wanted)
    end
    local gradient, factor = loss.inner(criterion, own, wanted, scale)
    utils.recursiveAdd(self:gradientOf(i), factor * self.weights[i], gradient)
  end
  return self.gradInput
end
precision.takesScale[MultiCriterion.updateGradInput] = true

return MultiCriterion
