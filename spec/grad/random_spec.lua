-- Seeded random functions, with views, in-place chains and broadcasts, against central differences.
-- GT_SPEC_SEEDS=N tries N of them.

local gt = require("gt")
local numeric = require("spec.grad.numeric")
local plain = require("spec.cases.plain")
local steps = require("spec.grad.steps")
local support = require("spec.support")

local SEEDS, LENGTH = tonumber(os.getenv("GT_SPEC_SEEDS")) or 30, 14

local pick, STEPS = steps.pick, steps.smooth

local function program(seed)
  return function(inputs)
    local draw, values = plain.generator(seed), {}
    for i, input in ipairs(inputs) do
      values[i] = input:clone()
    end
    for _ = 1, LENGTH do
      local y = draw() < 0.25 and pick(draw, inputs) or pick(draw, values)
      values[#values + 1] = pick(draw, STEPS)(draw, values[draw(#values // 2, #values)], y)
    end
    local loss = 0
    for i, value in ipairs(values) do
      loss = (i == #values or draw() < 0.3) and loss + numeric.weighted(value, i) or loss
    end
    return loss
  end
end

local function inputsOf(seed)
  torch.manualSeed(seed)
  return { torch.rand(3, 3):add(-0.5), torch.rand(2, 3):add(-0.5) }
end

local function onDevice(inputs)
  return { inputs[1]:cudaDouble(), inputs[2]:cudaDouble() }
end

describe("a random function", function()
  require("gtrun.core").large(2) -- so that the CPU takes back even these small values

  for seed = 1, SEEDS do
    it("has the first and second derivatives of central differences, seed " .. seed, function()
      local loss, inputs = program(seed), inputsOf(seed)
      for order, f in ipairs({ loss, numeric.slopeOf(loss) }) do
        local gradient = gt.grad(f)
        local expected = (order == 1 and numeric.ofLoss or numeric.ofSlope)(loss, inputs)
        local cuda = not support.onGpu or seed <= 4
        for turn = 1, cuda and 5 or 1 do
          for i, actual in ipairs((gradient(turn == 1 and inputs or onDevice(inputs)))) do
            assert.all_close(expected[i], actual, 1e-6 * order)
          end
        end
      end
    end)
  end

  it("is right when the last call misleads the tape about which values are dead", function()
    local seed
    local function loss(inputs)
      local late = {}
      local function keep(value)
        late[#late + 1] = value
        return value
      end
      local x = keep(keep(inputs[1] * 2):add(inputs[2]:mean())) + 1
      local total = keep(torch.exp(keep(x - 1))):sum() + program(1)(inputs)
      return seed > 1 and total + numeric.weighted(torch.sin(late[seed])) or total
    end
    local gradient, inputs = gt.grad(loss), inputsOf(1)
    for _, turn in ipairs({ 1, 1, 2, 1, 1, 3, 4 }) do
      seed = turn
      assert.all_close(numeric.ofLoss(loss, inputs)[1], gradient(onDevice(inputs))[1], 1e-6)
    end
  end)
end)
