-- RMSProp: each gradient is divided by a running root mean square of its own.

local flush = require("gtrun.core").flush
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local step = require("optim.step")

---@class optim.RmspropConfig
---@field learningRate? number 1e-2 by default
---@field alpha? number the old mean's share; 0.99 by default
---@field epsilon? number 1e-8 by default
---@field weightDecay? number 0 by default
---@field initialMean? number 0 by default

---One step is
---
---    g = gradient + weightDecay * x
---    m = alpha * m + (1 - alpha) * g^2
---    x = x - learningRate * g / (sqrt(m) + epsilon)
---@param objective optim.Objective
---@param x torch.Tensor updated in place
---@param config? optim.RmspropConfig
---@param state? table config by default
---@param lossScale? number from a gt.LossScaler
---@return torch.Tensor x
---@return number[] losses the one before the step
local function rmsprop(objective, x, config, state, lossScale)
  config = config or {}
  state = state or config --[[@as table]]
  local alpha, decay = config.alpha or 0.99, config.weightDecay or 0

  local loss, gradient = step.evaluate("rmsprop", objective, x)
  kernels.update(
    x,
    gradient,
    step.master(state, x),
    step.buffer(state, "m", x, config.initialMean),
    nil,
    nil,
    nil,
    step.RMSPROP,
    decay ~= 0 and step.DECAY or 0,
    step.learningRate(config, 1e-2),
    decay,
    alpha,
    1 - alpha,
    config.epsilon or 1e-8,
    0,
    0,
    lossScale or 1
  )
  flush()
  return x, { loss }
end

precision.takesScale[rmsprop] = true
return rmsprop
