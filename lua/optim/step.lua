-- What the optimisers share: calling the objective, and state that is float for 16-bit parameters.

local errors = require("gtrun.base.errors")
local flat = require("gtrun.base.flat")
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")

local classOf, type = debug.getmetatable, type
local doubtful, wide = flat.doubtful, precision.wide

local step = {}

-- The rules and flags of kernels/update.h.
step.SGD, step.ADAM, step.RMSPROP, step.ADAMW = 0, 1, 2, 3
step.DECAY, step.MOMENTUM, step.NESTEROV = 1, 2, 4

---@param op string
---@param x any
function step.checkParameters(op, x)
  if not wide[classOf(x)] then
    errors.raise("%s: expected a tensor of parameters, got %s", op, errors.describe(x))
  elseif doubtful[x] then
    flat.checkAttached(op, x)
  end
end

---@param op string
---@param objective optim.Objective
---@param x torch.Tensor
---@return number loss
---@return torch.Tensor gradient
function step.evaluate(op, objective, x)
  step.checkParameters(op, x)
  if type(objective) ~= "function" and not (classOf(objective) or step).__call then
    errors.raise("%s: expected a function to minimise, got %s", op, errors.describe(objective))
  end
  local loss, gradient = objective(x)
  if classOf(gradient) ~= classOf(x) or gradient:nElement() ~= x:nElement() then
    errors.raise(
      "%s: expected the function to return the loss and a gradient like the parameters (%s), got %s",
      op,
      errors.describe(x),
      errors.describe(gradient)
    )
  end
  -- A step writes both, and x is its own gradient in the simplest of bowls.
  return loss, gradient:isSetTo(x) and gradient:clone() or gradient
end

---@param tensor torch.Tensor
---@param x torch.Tensor
---@return torch.Tensor tensor itself, or a copy beside x, in the class of x's state
function step.widened(tensor, x)
  local class = wide[classOf(x)]
  if classOf(tensor) == class then
    return tensor
  end
  return class.new():resizeAs(x):copy(tensor)
end

---A tensor of the state, made on first use. One that was saved in another type is converted.
---@param state table
---@param name string
---@param x torch.Tensor
---@param initial? number 0 by default
---@return torch.Tensor
function step.buffer(state, name, x, initial)
  local class, tensor = wide[classOf(x)], state[name]
  if classOf(tensor) ~= class then
    state[name] = tensor and step.widened(tensor, x) or class.new():resizeAs(x):fill(initial or 0)
  end
  return state[name]
end

---@type table<torch.Tensor, boolean> the views that step.master has left in states
local lent = setmetatable({}, { __mode = "k" })

---The float copy belongs to the parameters. The state shows it as `master`, so that a checkpoint
---holds it; and one that a checkpoint or the script has put there is taken over.
---@param state table
---@param x torch.Tensor
---@return torch.Tensor? master the float copy, if x has 16 bits
function step.master(state, x)
  if not precision.exactUpTo[classOf(x)] or x:dim() == 0 then
    return nil
  end
  local master, given = kernels.master(x), state.master
  if lent[given] and classOf(given) == classOf(master) and given:isSetTo(master) then
    return given
  elseif given and not lent[given] then
    master:copy(given)
  end
  state.master, lent[master] = master, true
  return master
end

---Torch7 ignored other fields, and scripts pass whole tables of options, so `lr` cannot be an error.
---@param config table
---@param default number
---@return number rate
function step.learningRate(config, default)
  if not config.learningRate and config.lr then
    errors.warnOnce(
      "lr",
      "optim ignores 'lr', and uses a rate of %g; call it 'learningRate'",
      default
    )
  end
  return config.learningRate or default
end

---@param config table
---@param steps integer taken so far
---@return number rate the learning rate, 1e-3 by default, after its decay
function step.rate(config, steps)
  return step.learningRate(config, 1e-3) / (1 + steps * (config.learningRateDecay or 0))
end

---As in Torch7, weight decay is added into the gradient tensor.
---@param gradient torch.Tensor
---@param x torch.Tensor
---@param config table
function step.decay(gradient, x, config)
  if (config.weightDecay or 0) ~= 0 then
    gradient:add(config.weightDecay, x)
  end
end

return step
