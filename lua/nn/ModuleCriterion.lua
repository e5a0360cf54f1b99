-- Runs the input and the target through modules without parameters before a criterion.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---    loss = criterion(inputModule(input), targetModule(target))
---@class nn.ModuleCriterion : nn.Criterion
---@field criterion nn.Criterion
---@field inputModule? nn.Module
---@field targetModule? nn.Module
---@field castTarget boolean whether `type` converts targetModule
local ModuleCriterion, parent = torch.class("nn.ModuleCriterion", "nn.Criterion", nn)

---@param criterion nn.Criterion
---@param inputModule? nn.Module none by default
---@param targetModule? nn.Module none by default
---@param castTarget? boolean false keeps the type of `targetModule` in a conversion; true by
---default
function ModuleCriterion:__init(criterion, inputModule, targetModule, castTarget)
  parent.__init(self)
  check.criterion(criterion)
  self.criterion, self.inputModule, self.targetModule = criterion, inputModule, targetModule
  self.castTarget = castTarget ~= false
end

---@param input any
---@param target any
---@return number loss
function ModuleCriterion:updateOutput(input, target)
  if self.inputModule then
    input = self.inputModule:forward(input)
  end
  if self.targetModule then
    target = self.targetModule:forward(target)
  end
  self.output = self.criterion:forward(input, target) or 0
  return self.output
end

---@param input any
---@param target any
---@return any gradInput
function ModuleCriterion:updateGradInput(input, target)
  local before, after = self.inputModule, self.targetModule
  local gradient =
    self.criterion:backward(before and before.output or input, after and after.output or target)
  self.gradInput = before and before:backward(input, gradient) or gradient
  return self.gradInput
end

---@param name string
---@param cache? table
---@return self
function ModuleCriterion:type(name, cache)
  local kept = self.targetModule
  cache = cache or {}
  if kept and not self.castTarget then
    cache[kept] = kept
  end
  parent.type(self, name, cache)
  return self
end

return ModuleCriterion
