-- Seeded random functions, with views, in-place chains and broadcasts, against central differences.
-- GT_SPEC_SEEDS=N tries N of them.

local gt = require("gt")
local numeric = require("spec.grad.numeric")
local plain = require("spec.cases.plain")
local support = require("spec.support")

local SEEDS, LENGTH = tonumber(os.getenv("GT_SPEC_SEEDS")) or 30, 14

local function pick(draw, list)
  return list[draw(1, #list)]
end

-- Every value is a matrix with sides from 1 to 3, so a fitting view of another can always be found.
local function fitting(draw, other, x, broadcasts)
  for dim = 1, 2 do
    local size = broadcasts and draw() < 0.3 and 1 or x:size(dim)
    size = size <= other:size(dim) and size or 1
    other = other:narrow(dim, draw(1, other:size(dim) - size + 1), size)
  end
  return broadcasts and other or other:expandAs(x)
end

-- Each step makes a value from x, which it may overwrite, and y. All are smooth, and stay small.
-- stylua: ignore
local STEPS = {
  function(_, x) return x:t() end,
  function(draw, x) local dim = draw(1, 2) return x:narrow(dim, draw(1, x:size(dim)), 1) end,
  function(_, x) return x:contiguous():view(x:size(2), x:size(1)) end,
  function(_, x) return x:clone() end,
  function(_, x) return x:tanh() end,
  function(_, x) return x:sin():mul(1.5) end,
  function(_, x) return torch.sigmoid(x) end,
  function(draw, x, y) return x:add(0.5, fitting(draw, y, x, true)) end,
  function(draw, x, y) return x:cmul(fitting(draw, y, x, true)):atan() end,
  function(draw, x, y) return torch.cmul(fitting(draw, y, x, true), x) end,
  function(draw, x, y) return x:copy(fitting(draw, y, x)) end,
  function(draw, x, y) return x:cdiv(torch.cosh(fitting(draw, y, x, true))) end,
  function(draw, x, y) return x:addcmul(fitting(draw, y, x), x):tanh() end,
  function(draw, x, y) return torch.exp(x, torch.sin(fitting(draw, y, x))) end,
  function(_, x, y) return x:mean(2) + y:mean(1) end,
  function(_, x, y) return x:mul(y:mean()) end,
  function(_, x, y) x[{ 1, 1 }] = y:sum() / 4 return x end,
  function(draw, x) x[draw(1, x:size(1))] = 0.25 return x end,
  function(draw, x, y) return (x * fitting(draw, y, x):t()):div(2):sin() end,
  function(_, x) return x:unfold(2, math.min(2, x:size(2)), 1):sum(3):select(3, 1) end,
  function(draw, x) return gt.softmax(x, draw(1, 2)) end,
  function(_, x, y) return x.new(x:size()):zero():add(y:mean()):cmul(x) end,
  function(_, x, y) return gt.recompute(function() return torch.cos(x):mul(y:mean()):exp() end)() end,
}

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
