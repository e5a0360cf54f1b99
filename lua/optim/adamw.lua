-- Adam with weight decay that does not pass through the gradient (Loshchilov and Hutter, 2017).

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local flush = require("gtrun.core").flush
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local spread = require("optim.groups")
local step = require("optim.step")

local huge, pairs, sqrt, type = math.huge, pairs, math.sqrt, type

-- Each setting is from 0 up to but not including this.
local LIMITS = {
  learningRate = huge,
  learningRateDecay = huge,
  weightDecay = huge,
  epsilon = huge,
  beta1 = 1,
  beta2 = 1,
}

-- The other fields that a config may have. It may also be the state, whole or sharded.
local OTHERS = { groups = true, t = true, m = true, v = true, master = true, shard = true }

---@class optim.AdamWConfig : optim.AdamConfig
---@field weightDecay? number 0.01 by default; a step shrinks parameters by this times the rate
---Settings for some parameters, each
---`{parameters = {tensors}, weightDecay =, learningRateFactor =}`.
---@field groups? optim.Group[]

---@param config any
local function checkSettings(config)
  if type(config) ~= "table" then
    errors.raise("adamw: expected a table of settings, got %s", errors.describe(config))
  end
  for name in pairs(config) do
    if not (LIMITS[name] or OTHERS[name]) then
      errors.raise(
        "adamw: unknown option %s; the options are beta1, beta2, epsilon, groups, learningRate, "
          .. "learningRateDecay, weightDecay",
        fields.show(name)
      )
    end
  end
  for name, limit in pairs(LIMITS) do
    local value = config[name]
    if value ~= nil and not (type(value) == "number" and value >= 0 and value < limit) then
      errors.raise(
        "adamw: expected %s to be a number from 0%s, got %s",
        name,
        limit == 1 and " and below 1" or "",
        type(value) == "number" and value or errors.describe(value)
      )
    end
  end
end

---With the `m` and `v` of `optim.adam`, taken of the plain gradient, step t is
---
---    x = x - learningRate * (weightDecay * x + m' / (sqrt(v') + epsilon))
---
---where `m' = m / (1 - beta1^t)` and `v' = v / (1 - beta2^t)`. An unknown option is an error.
---@param objective optim.Objective
---@param x torch.Tensor updated in place
---@param config? optim.AdamWConfig
---@param state? table config by default
---@param lossScale? number from a gt.LossScaler
---@return torch.Tensor x
---@return number[] losses the one before the step
local function adamw(objective, x, config, state, lossScale)
  config = config or {}
  checkSettings(config)
  state = state or config --[[@as table]]
  local t, decay = (state.t or 0) + 1, config.weightDecay or 0.01
  local beta1, beta2, rate = config.beta1 or 0.9, config.beta2 or 0.999, step.rate(config, t - 1)
  local correction = sqrt(1 - beta2 ^ t)

  local loss, gradient = step.evaluate("adamw", objective, x)
  local rates, decays
  if config.groups then
    rates, decays = spread("adamw", config.groups, x, decay)
  end
  local m, v = step.buffer(state, "m", x), step.buffer(state, "v", x)
  -- stylua: ignore
  kernels.update(
    x, gradient, step.master(state, x), m, v, rates, decays, step.ADAMW, 0,
    rate * correction / (1 - beta1 ^ t), decays and rate or rate * decay,
    beta1, beta2, (config.epsilon or 1e-8) * correction, 1 - beta1, 1 - beta2, lossScale or 1
  )
  state.t = t
  flush()
  return x, { loss }
end

precision.takesScale[adamw] = true
return adamw
