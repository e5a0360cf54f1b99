-- gt.LossScaler: multiplies the loss so that half gradients stay in range, and finds the factor.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local inFloat = require("optim.inFloat")
local journal = require("gtrun.base.journal")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local step = require("optim.step")

local max, min, pairs, type = math.max, math.min, pairs, type

-- Past these the factor is no longer what keeps gradients out of range.
local SMALLEST, LARGEST = 2 ^ -14, 2 ^ 40

local SCALE = fields.kind("a number above 0 and up to 2^40", function(value)
  return type(value) == "number" and value > 0 and value <= LARGEST
end)
local OPTIONS = { scale = { SCALE, 2 ^ 16 }, growthInterval = { fields.whole(1), 2000 } }

---@class gt.LossScaler
---@field scale number the present factor
---@field growthInterval integer it doubles after this many steps in a row without overflow
---@field skipped integer steps that overflowed so far
---@field streak integer steps since the factor last changed
---@field scaled boolean whether backward has run since the last step
local LossScaler = torch.class("gt.LossScaler", nil, require("gt"))

---@param options? { scale: number?, growthInterval: integer? } 65536 and 2000 by default
function LossScaler:__init(options)
  local settings = fields.options("LossScaler", options, OPTIONS)
  self.scale, self.growthInterval = settings.scale, settings.growthInterval
  self.skipped, self.streak, self.scaled = 0, 0, false
end

---@param gradient any a tensor or a table of them
---@param factor number
local function multiply(gradient, factor)
  if torch.isTensor(gradient) then
    gradient:mul(factor)
  elseif type(gradient) == "table" then
    for _, part in pairs(gradient) do
      multiply(part, factor)
    end
  end
end

---`criterion:backward(output, target)` times the scale. nn's own criteria apply it before they
---round; the result of any other is multiplied afterwards.
---@param criterion nn.Criterion
---@param output any
---@param target any
---@return any gradOutput
function LossScaler:backward(criterion, output, target)
  if type(criterion) ~= "table" or not criterion.backward then
    errors.raise("LossScaler: expected a criterion, got %s", errors.describe(criterion))
  end
  self.scaled = true
  local update = criterion.updateGradInput --[[@as function]]
  if criterion.backward == nn.Criterion.backward and precision.takesScale[update] then
    return update(criterion, output, target, self.scale)
  end
  local gradient = criterion:backward(output, target)
  multiply(gradient, self.scale)
  return gradient
end

---For a model that ends in its own loss: `model:backward(input, scaler:factor())`.
---@return number scale
function LossScaler:factor()
  self.scaled = true
  return self.scale
end

---@param self gt.LossScaler
local function backOff(self)
  self.skipped, self.streak, self.scale = self.skipped + 1, 0, max(self.scale / 2, SMALLEST)
  if self.scale == SMALLEST then
    errors.warnOnce(
      "loss scale",
      "gt.LossScaler has skipped %d steps and its scale is at its lowest; the gradients are "
        .. "infinite or NaN for another reason, such as too high a learning rate",
      self.skipped
    )
  end
end

---`method(objective, x, config, state)` with the scale taken out of the gradient. If that has
---overflowed, x, the state and batch normalisation's running statistics stay as they were, and
---the scale is halved. Waits for the device.
---@param method function an optimiser that evaluates once for each step, such as optim.sgd
---@param objective optim.Objective must call this scaler's backward
---@param x torch.Tensor
---@param config? table
---@param state? table
---@return torch.Tensor x
---@return number[] losses
---@return boolean taken false if the step was skipped
function LossScaler:step(method, objective, x, config, state)
  if type(method) ~= "function" then
    errors.raise("LossScaler: expected a method such as optim.sgd, got %s", errors.describe(method))
  elseif precision.takesScale[method] == false then
    errors.raise("LossScaler: this method chooses where to evaluate; use bfloat16 with it instead")
  end
  self.scaled = false
  local changes <close> = journal.begin(self)
  local loss, gradient = step.evaluate("LossScaler", objective, x)
  if not self.scaled then
    errors.raise(
      "LossScaler: the function must call scaler:backward in place of criterion:backward"
    )
  elseif kernels.count_not_finite(gradient) > 0 then
    changes:undo()
    backOff(self)
    return x, { loss }, false
  end
  local calls = 0
  local function evaluated()
    calls = calls + 1
    if calls > 1 then
      errors.raise("LossScaler: expected a method that evaluates once for each step")
    end
    return loss, gradient
  end
  method = precision.takesScale[method] and method or inFloat("LossScaler", method)
  method(evaluated, x, config, state, self.scale)
  self.streak = self.streak + 1
  if self.streak >= self.growthInterval then
    self.streak, self.scale = 0, min(2 * self.scale, LARGEST)
  end
  return x, { loss }, true
end

for _, name in ipairs({ "__init", "backward", "factor", "step" }) do
  LossScaler[name] = fields.strict("LossScaler", LossScaler[name])
end

return torch.getconstructortable("gt.LossScaler")
