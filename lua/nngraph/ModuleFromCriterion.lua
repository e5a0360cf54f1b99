-- A loss as a layer: from {prediction, target} to a tensor of one element.

local errors = require("gtrun.base.errors")
local isInstance = require("gtrun.base.isInstance")
local nn, torch = require("nn"), require("torch")

local pairs, type = pairs, type

---A criterion as a layer, from `{prediction, target}` to the loss as a tensor of one element.
---Calling a criterion on nodes makes one. The target's gradient is zero.
---@class nn.ModuleFromCriterion : nn.Module
---@field criterion nn.Criterion
local ModuleFromCriterion, parent = torch.class("nn.ModuleFromCriterion", "nn.Module", nn)

---@type table<nn.Criterion, nn.ModuleFromCriterion> whose operands each criterion saw last
local lastUser = setmetatable({}, { __mode = "kv" })

---@param criterion nn.Criterion
function ModuleFromCriterion:__init(criterion)
  if not isInstance(criterion, "nn.Criterion") then
    errors.raise("expected a criterion, got %s", errors.describe(criterion))
  end
  parent.__init(self)
  self.criterion = criterion
  self.output:resize(1):zero()
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param input any
---@return any prediction
---@return any target
local function pair(input)
  if type(input) ~= "table" or #input ~= 2 then
    local got = type(input) == "table" and "a list of " .. #input or errors.describe(input)
    errors.raise("expected {prediction, target}, got %s", got)
  end
  return input[1], input[2]
end

---@param result any to reuse
---@param source any a tensor, a number, or a table of such values
---@param factor? number none gives zeros, whatever the source holds
---@return any result
local function scaled(result, source, factor)
  if torch.isTensor(source) then
    result = torch.type(result) == source:type() and result or source.new()
    return factor and result:mul(source, factor) or result:resizeAs(source):zero()
  elseif type(source) ~= "table" then
    return factor and source * factor or 0
  end
  result = type(result) == "table" and result or {}
  for key in pairs(result) do
    result[key] = source[key] and result[key]
  end
  for key, part in pairs(source) do
    result[key] = scaled(result[key], part, factor)
  end
  return result
end

---@param input any[]
---@return torch.Tensor output
function ModuleFromCriterion:updateOutput(input)
  lastUser[self.criterion] = self
  return self.output:resize(1):fill(self.criterion:updateOutput(pair(input)))
end

---@param input any[]
---@param gradOutput torch.Tensor
---@return any[] gradInput the target's is zero
function ModuleFromCriterion:updateGradInput(input, gradOutput)
  if not torch.isTensor(gradOutput) or gradOutput:nElement() ~= 1 then
    errors.raise("expected a gradOutput of one element, got %s", errors.describe(gradOutput))
  end
  local prediction, target = pair(input)
  if lastUser[self.criterion] ~= self then -- a criterion in several nodes remembers only the last
    lastUser[self.criterion] = self
    self.criterion:updateOutput(prediction, target)
  end
  local gradInput = self.gradInput
  gradInput[1] =
    scaled(gradInput[1], self.criterion:updateGradInput(prediction, target), gradOutput:sum())
  gradInput[2] = scaled(gradInput[2], target)
  return gradInput
end

return ModuleFromCriterion
