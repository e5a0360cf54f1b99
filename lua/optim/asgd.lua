-- Averaged gradient descent (Polyak and Juditsky, 1992).

local inFloat = require("optim.inFloat")
local step = require("optim.step")

local max = math.max

---`(objective, x [, config [, state]])`
---After t steps, the next is
---
---    rate = eta0 / (1 + lambda * eta0 * t)^alpha
---    x = (1 - lambda * rate) * x - rate * gradient
---
---Its third result is the average of `x` since step `t0`. Options: `eta0` (1e-4), `lambda` (1e-4),
---`alpha` (0.75) and `t0` (1e6).
return inFloat("asgd", function(objective, x, config, state)
  local eta0, lambda = config.eta0 or 1e-4, config.lambda or 1e-4
  local rate = state.eta_t or eta0
  local loss, gradient = objective(x)
  local average = step.buffer(state, "ax", x)
  x:mul(1 - lambda * rate):add(-rate, gradient)
  average:lerp(average, x, state.mu_t or 1)
  state.t = (state.t or 0) + 1
  state.eta_t = eta0 / (1 + lambda * eta0 * state.t) ^ (config.alpha or 0.75)
  state.mu_t = 1 / max(1, state.t - (config.t0 or 1e6))
  return x, { loss }, average
end)
