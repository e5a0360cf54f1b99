-- Nesterov's accelerated gradient (Sutskever et al., 2013).

local inFloat = require("optim.inFloat")
local step = require("optim.step")

---`(objective, x [, config [, state]])`
---One step, with `g` the gradient at `x + momentum * v`, weight decay included, is
---
---    v = momentum * v - learningRate * g
---    x = x + v
---
---Options: `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0), `momentum` (0.9) and
---`learningRates`, a factor for each parameter.
return inFloat("nag", function(objective, x, config, state)
  local steps = state.evalCounter or 0
  local velocity = step.buffer(state, "dfdx", x):mul(config.momentum or 0.9)
  local loss, gradient = objective(x:add(velocity))
  step.decay(gradient, x, config)
  local move = step.buffer(state, "deltaParameters", x):mul(gradient, -step.rate(config, steps))
  if config.learningRates then
    move:cmul(step.widened(config.learningRates, x))
  end
  x:add(move)
  velocity:add(move)
  state.evalCounter = steps + 1
  return x, { loss }
end, true)
