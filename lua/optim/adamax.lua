-- AdaMax (Kingma and Ba, 2014): Adam with a decaying maximum in place of the mean square.

local inFloat = require("optim.inFloat")
local step = require("optim.step")

---`(objective, x [, config [, state]])`
---Step t, with `g = gradient + weightDecay * x`, is
---
---    m = beta1 * m + (1 - beta1) * g
---    u = max(beta2 * u, |g| + epsilon)
---    x = x - learningRate / (1 - beta1^t) * m / u
---
---Options: `learningRate` (2e-3), `beta1` (0.9), `beta2` (0.999), `epsilon` (1e-38) and
---`weightDecay` (0).
return inFloat("adamax", function(objective, x, config, state)
  local beta1, t = config.beta1 or 0.9, (state.t or 0) + 1
  local loss, gradient = objective(x)
  step.decay(gradient, x, config)
  local mean = step.buffer(state, "m", x):mul(beta1):add(1 - beta1, gradient)
  local size = step.buffer(state, "max", x):abs(gradient):add(config.epsilon or 1e-38)
  local peak = step.buffer(state, "u", x):mul(config.beta2 or 0.999):cmax(size)
  x:addcdiv(-step.learningRate(config, 2e-3) / (1 - beta1 ^ t), mean, peak)
  state.t = t
  return x, { loss }
end)
