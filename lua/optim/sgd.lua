-- Stochastic gradient descent, with momentum and weight decay.

local errors = require("gtrun.base.errors")
local flush = require("gtrun.core").flush
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local step = require("optim.step")

---@class optim.SgdConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number the rate is divided by 1 + steps * this
---@field weightDecay? number 0 by default
---@field momentum? number 0 by default
---@field dampening? number the momentum by default
---@field nesterov? boolean Nesterov's momentum, which needs `dampening = 0`; false by default
---@field learningRates? torch.Tensor a factor for each parameter
---@field weightDecays? torch.Tensor a decay for each parameter, unless weightDecay is set

---One step is
---
---    g = gradient + weightDecay * x
---    v = momentum * v + (1 - dampening) * g      (v = g in the first step)
---    x = x - learningRate * v                    (with nesterov: g + momentum * v in place of v)
---
---**`dampening` equals the momentum by default**; set it to 0 for the momentum of other libraries.
---
---```lua
---local x, config = torch.ones(3), { learningRate = 0.1, momentum = 0.9, dampening = 0 }
---for _ = 1, 200 do
---  optim.sgd(function()
---    return x:dot(x), x * 2 -- the loss, and its gradient
---  end, x, config)
---end
---assert(x:norm() < 1e-3)
---```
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
