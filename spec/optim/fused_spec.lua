local support = require("spec.support")

local START, STEPS = { -1, 1.5, 2 }, 6

-- Exact in every type.
local function gradientAt(step)
  return { 0.5 * step - 2, 1, -0.25 * step }
end

-- Each takes one element: its value, gradient and state, the settings, the step from 1, its place.
local RULES = {}

function RULES.sgd(x, g, state, config, t, i)
  g = g + x * (config.weightDecay or config.weightDecays and config.weightDecays[i] or 0)
  local momentum = config.momentum
  if momentum then
    state.dfdx = t == 1 and g or momentum * state.dfdx + (1 - (config.dampening or momentum)) * g
    g = config.nesterov and g + momentum * state.dfdx or state.dfdx
  end
  local rate = (config.learningRate or 1e-3) / (1 + (t - 1) * (config.learningRateDecay or 0))
  return x - rate * g * (config.learningRates and config.learningRates[i] or 1)
end

function RULES.adam(x, g, state, config, t)
  local beta1, beta2 = config.beta1 or 0.9, config.beta2 or 0.999
  g = g + x * (config.weightDecay or 0)
  state.m = beta1 * (state.m or 0) + (1 - beta1) * g
  state.v = beta2 * (state.v or 0) + (1 - beta2) * g * g
  local rate = (config.learningRate or 1e-3) / (1 + (t - 1) * (config.learningRateDecay or 0))
  rate = rate * math.sqrt(1 - beta2 ^ t) / (1 - beta1 ^ t)
  return x - rate * state.m / (math.sqrt(state.v) + (config.epsilon or 1e-8))
end

function RULES.rmsprop(x, g, state, config)
  local alpha = config.alpha or 0.99
  g = g + x * (config.weightDecay or 0)
  state.m = alpha * (state.m or config.initialMean or 0) + (1 - alpha) * g * g
  return x - (config.learningRate or 1e-2) * g / (math.sqrt(state.m) + (config.epsilon or 1e-8))
end

local each = torch.Tensor({ 0.5, 0, 2 })
for number, case in ipairs({
  { "sgd", {} },
  { "sgd", { learningRate = 0.1, momentum = 0.9, weightDecay = 0.1, learningRateDecay = 0.5 } },
  { "sgd", { learningRate = 0.1, momentum = 0.5, dampening = 0, nesterov = true } },
  { "sgd", { learningRate = 0.1, learningRates = each, weightDecays = each } },
  { "adam", {} },
  {
    "adam",
    { beta1 = 0.5, beta2 = 0.75, epsilon = 0.1, weightDecay = 0.1, learningRateDecay = 1 },
  },
  { "rmsprop", {} },
  {
    "rmsprop",
    { learningRate = 0.1, alpha = 0.5, epsilon = 0.1, weightDecay = 1, initialMean = 2 },
  },
}) do
  local name, config = table.unpack(case)
  describe(("optim.%s, case %d,"):format(name, number), function()
    local expected, states = { table.unpack(START) }, { {}, {}, {} }
    for t = 1, STEPS do
      for i, g in ipairs(gradientAt(t)) do
        expected[i] = RULES[name](expected[i], g, states[i], config, t, i)
      end
    end

    for _, target in ipairs(support.targets()) do
      it("follows its formula in at least float on " .. target.name, function()
        local x, state, tolerance = target.tensor(START), {}, math.min(target.tolerance, 1e-6)
        for t = 1, STEPS do
          local result, losses = optim[name](function()
            return t, target.tensor(gradientAt(t))
          end, x, config, state)
          assert.is_true(result == x and losses[1] == t)
        end
        assert.all_close(expected, x, target.tolerance)
        assert.all_close(expected, state.master or x, tolerance)
        for field in pairs(states[1]) do
          local values = { states[1][field], states[2][field], states[3][field] }
          assert.all_close(values, state[field], tolerance)
        end
      end)
    end
  end)
end

describe("an optimiser", function()
  local function constant(x)
    return 0, x:clone():fill(1)
  end

  for _, class in ipairs({ "torch.HalfTensor", "torch.CudaBFloat16Tensor" }) do
    it("adds up steps too small for a " .. class .. ", and sees a script's writes", function()
      local x, config = torch.ones(2):type(class), { learningRate = 2 ^ -13 }
      for i = 1, 128 do
        optim.sgd(constant, x, config)
        if i == 64 then
          x[2] = 0
        end
      end
      assert.all_close({ 1 - 2 ^ -6, -2 ^ -7 }, x)
    end)
  end

  it("goes on from a state of another type", function()
    local x, state = torch.ones(2), { learningRate = 0.5, momentum = 0.5, dampening = 0 }
    optim.sgd(constant, x, state)
    assert.all_close({ -0.25, -0.25 }, (optim.sgd(constant, x:type("torch.CudaTensor"), state)))
    assert.equal(2, state.evalCounter)
  end)

  it("refuses bad arguments, and leaves its state alone", function()
    local x, state = torch.ones(2), {}
    assert.error_matches(function()
      optim.adam(math.type, x, state)
    end, "adam: expected the function to return the loss and a gradient like .*, got nil")
    assert.error_matches(function()
      optim.adam(constant, {}, state)
    end, "adam: expected a tensor of parameters, got a table")
    assert.error_matches(function()
      optim.sgd(constant, x, { nesterov = true, momentum = 0.9 }, state)
    end, "nesterov needs a positive momentum and dampening = 0")
    assert.same({}, state)
    optim.adam(constant, x, state)
    assert.error_matches(function()
      optim.adam(constant, torch.ones(3), state)
    end, "adam: .*expected 3 elements %(3%), got 2")
    assert.equal(1, state.t)
  end)
end)
