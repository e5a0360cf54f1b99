-- AdaDelta (Zeiler, 2012), which needs no learning rate.

local inFloat = require("optim.inFloat")
local step = require("optim.step")

---`(objective, x [, config [, state]])`
---One step, with `g = gradient + weightDecay * x`, is
---
---    s = rho * s + (1 - rho) * g^2
---    move = g * sqrt(d + eps) / sqrt(s + eps)
---    x = x - move
---    d = rho * d + (1 - rho) * move^2
---
---Options: `rho` (0.9), `eps` (1e-6) and `weightDecay` (0).
return inFloat("adadelta", function(objective, x, config, state)
  local rho, eps = config.rho or 0.9, config.eps or 1e-6
  local loss, gradient = objective(x)
  step.decay(gradient, x, config)
  local squares, moves = step.buffer(state, "paramVariance", x), step.buffer(state, "accDelta", x)
  squares:mul(rho):addcmul(1 - rho, gradient, gradient)
  local root = step.buffer(state, "paramStd", x):add(squares, eps):sqrt()
  local move = step.buffer(state, "delta", x):add(moves, eps):sqrt():cdiv(root):cmul(gradient)
  x:csub(move)
  moves:mul(rho):addcmul(1 - rho, move, move)
  state.evalCounter = (state.evalCounter or 0) + 1
  return x, { loss }
end)
