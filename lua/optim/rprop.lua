-- Rprop (Riedmiller and Braun, 1993), which uses only the sign of the gradient.

local inFloat = require("optim.inFloat")
local step = require("optim.step")

---`(objective, x [, config [, state]])`
---Each element has a step of its own, at first `stepsize` (0.1). That is multiplied by `etaplus`
---(1.2) while the gradient keeps its sign, and by `etaminus` (0.5) when it turns, and stays between
---`stepsizemin` (1e-6) and `stepsizemax` (50). A call takes `niter` (1) steps.
return inFloat("rprop", function(objective, x, config, state)
  if not state.delta then -- until now `stepsize` was a number, if the state is the config
    local first = config.stepsize or 0.1
    state.stepsize = nil
    step.buffer(state, "stepsize", x, first)
  end
  local last, sizes = step.buffer(state, "delta", x), step.buffer(state, "stepsize", x)
  local losses = {}
  for i = 1, config.niter or 1 do
    local loss, gradient = objective(x)
    local signs = gradient:clone():sign()
    local agreement = last:sign():cmul(signs)
    local kept, turned = agreement:gt(0), agreement:lt(0)
    agreement:fill(1):maskedFill(kept, config.etaplus or 1.2)
    sizes:cmul(agreement:maskedFill(turned, config.etaminus or 0.5))
    sizes:clamp(config.stepsizemin or 1e-6, config.stepsizemax or 50)
    x:addcmul(-1, last:copy(signs):maskedFill(turned, 0), sizes)
    losses[i] = loss
  end
  return x, losses
end, true)
