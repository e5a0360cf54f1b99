-- Adam (Kingma and Ba, 2014).

local flush = require("gtrun.core").flush
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local step = require("optim.step")

local sqrt = math.sqrt

---@class optim.AdamConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number the rate is divided by 1 + steps * this
---@field beta1? number 0.9 by default
---@field beta2? number 0.999 by default
---@field epsilon? number 1e-8 by default
---@field weightDecay? number 0 by default

---Step t is
---
---    g = gradient + weightDecay * x
---    m = beta1 * m + (1 - beta1) * g
---    v = beta2 * v + (1 - beta2) * g^2
---    x = x - learningRate * sqrt(1 - beta2^t) / (1 - beta1^t) * m / (sqrt(v) + epsilon)
---@param objective optim.Objective
---@param x torch.Tensor updated in place
---@param config? optim.AdamConfig
---@param state? table config by default
---@param lossScale? number from a gt.LossScaler
---@return torch.Tensor x
---@return number[] losses the one before the step
local function adam(objective, x, config, state, lossScale)
  config = config or {}
  state = state or config --[[@as table]]
  local beta1, beta2, decay = config.beta1 or 0.9, config.beta2 or 0.999, config.weightDecay or 0
  local t = (state.t or 0) + 1
  local rate = step.rate(config, t - 1)

  local loss, gradient = step.evaluate("adam", objective, x)
  kernels.update(
    x,
    gradient,
    step.master(state, x),
    step.buffer(state, "m", x),
    step.buffer(state, "v", x),
    nil,
    nil,
    step.ADAM,
    decay ~= 0 and step.DECAY or 0,
    rate * sqrt(1 - beta2 ^ t) / (1 - beta1 ^ t),
    decay,
    beta1,
    beta2,
    config.epsilon or 1e-8,
    1 - beta1,
    1 - beta2,
    lossScale or 1
  )
  state.t = t
  flush()
  return x, { loss }
end

precision.takesScale[adam] = true
return adam
