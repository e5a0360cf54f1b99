-- AdaGrad (Duchi, Hazan and Singer, 2011): gradients over the root of all their squares so far.
-- Options: learningRate (1e-3), learningRateDecay, weightDecay.

local inFloat = require("optim.inFloat")
local step = require("optim.step")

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
