-- Stochastic gradient descent, with momentum and weight decay.

local errors = require("gtrun.base.errors")
local flush = require("gtrun.core").flush
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local step = require("optim.step")

---@class optim.SgdConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number the rate is divided by 1 + steps * this
---@field weightDecay? number
---@field momentum? number
---@field dampening? number the momentum by default
---@field nesterov? boolean
---@field learningRates? torch.Tensor a factor for each parameter
---@field weightDecays? torch.Tensor a decay for each parameter, unless weightDecay is set

---@param objective optim.Objective
---@param x torch.Tensor updated in place
---@param config? optim.SgdConfig
---@param state? table config by default
---@param lossScale? number from a gt.LossScaler
---@return torch.Tensor x
---@return number[] losses the one before the step
local function sgd(objective, x, config, state, lossScale)
  config = config or {}
  state = state or config --[[@as table]]
  local momentum, decay = config.momentum or 0, config.weightDecay or 0
  local dampening, steps = config.dampening or momentum, state.evalCounter or 0
  if config.nesterov and not (momentum > 0 and dampening == 0) then
    errors.raise(
      "sgd: nesterov needs a positive momentum and dampening = 0, got %s and %s",
      momentum,
      dampening
    )
  end
  local rate = step.rate(config, steps)
  local decays = decay == 0 and config.weightDecays or nil
  local flags = ((decay ~= 0 or decays) and step.DECAY or 0)
    + (momentum ~= 0 and step.MOMENTUM or 0)
    + (config.nesterov and step.NESTEROV or 0)

  local loss, gradient = step.evaluate("sgd", objective, x)
  local share = state.dfdx and 1 - dampening or 1 -- the first gradient is taken whole
  kernels.update(
    x,
    gradient,
    step.master(state, x),
    momentum ~= 0 and step.buffer(state, "dfdx", x) or nil,
    nil,
    config.learningRates and step.widened(config.learningRates, x),
    decays and step.widened(decays, x),
    step.SGD,
    flags,
    rate,
    decays and 1 or decay,
    momentum,
    share,
    0,
    0,
    0,
    lossScale or 1
  )
  state.evalCounter = steps + 1
  flush()
  return x, { loss }
end

precision.takesScale[sgd] = true
return sgd
