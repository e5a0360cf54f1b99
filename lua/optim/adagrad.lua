-- AdaGrad (Duchi, Hazan and Singer, 2011).

local inFloat = require("optim.inFloat")
local step = require("optim.step")

---`(objective, x [, config [, state]])`
---One step, with `g = gradient + weightDecay * x`, is
---
---    s = s + g^2
---    x = x - learningRate * g / (sqrt(s) + 1e-10)
---
---Options: `learningRate` (1e-3), `learningRateDecay` (0) and `weightDecay` (0).
return inFloat("adagrad", function(objective, x, config, state)
  local steps = state.evalCounter or 0
  local loss, gradient = objective(x)
  step.decay(gradient, x, config)
  local squares = step.buffer(state, "paramVariance", x):addcmul(gradient, gradient)
  local root = step.buffer(state, "paramStd", x):sqrt(squares):add(1e-10)
  x:addcdiv(-step.rate(config, steps), gradient, root)
  state.evalCounter = steps + 1
  return x, { loss }
end)
