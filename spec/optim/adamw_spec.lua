local gt = require("gt")
local refuses = require("spec.support.refuses")
local support = require("spec.support")
require("optim")

local function constant(gradient)
  return function()
    return 0, gradient
  end
end

describe("optim.adamw", function()
  for _, target in ipairs(support.targets()) do
    it("follows the formula, group by group, on " .. target.name, function()
      local x, gradient = target.tensor({ 1, -2, 3, 1, -1, 2, 0.5 }), target.tensor(7)
      local config = {
        learningRate = 0.1,
        weightDecay = 0.5,
        epsilon = 0.01,
        groups = {
          { parameters = { x:narrow(1, 2, 2) }, weightDecay = 0 },
          { parameters = { x:narrow(1, 5, 1) }, learningRateFactor = 0.25 },
        },
      }
      local expected, m, v, state = x:totable(), {}, {}, {}
      for t = 1, 5 do
        config.weightDecay = t < 4 and 0.5 or 1
        for i = 1, 7 do
          local g, rate = (i * t % 5 - 2) / 4, i == 5 and 0.025 or 0.1
          gradient[i] = g
          m[i], v[i] = 0.9 * (m[i] or 0) + 0.1 * g, 0.999 * (v[i] or 0) + 0.001 * g * g
          expected[i] = expected[i] * (1 - rate * ((i == 2 or i == 3) and 0 or config.weightDecay))
            - rate * m[i] / (1 - 0.9 ^ t) / (math.sqrt(v[i] / (1 - 0.999 ^ t)) + 0.01)
        end
        optim.adamw(constant(gradient), x, config, state)
      end
      assert.all_close(expected, state.master or x, math.min(target.tolerance, 2e-5))
    end)
  end

  it("decays by 0.01 of the rate unless told, and takes a part of the parameters", function()
    local x = torch.ones(4)
    local config =
      { learningRate = 1, groups = { { parameters = { x:narrow(1, 1, 3) }, weightDecay = 0.5 } } }
    optim.adamw(constant(torch.zeros(2)), x:narrow(1, 3, 2), config)
    assert.all_close({ 1, 1, 0.5, 0.99 }, x, 1e-15)
    assert.all_close(
      { 0.99 },
      (optim.adamw(constant(torch.zeros(1)), torch.ones(1), { learningRate = 1 })),
      1e-15
    )
  end)

  it("takes each setting from the last group that has it, as the groups are now", function()
    local x = torch.ones(3)
    local groups = {
      { parameters = { x:narrow(1, 1, 1) }, weightDecay = 0 },
      { parameters = { x:narrow(1, 1, 2) }, learningRateFactor = 0.5 },
    }
    local config = { learningRate = 1, weightDecay = 0.5, groups = groups }
    assert.all_close({ 1, 0.75, 0.5 }, (optim.adamw(constant(torch.zeros(3)), x, config)))
    groups[1].parameters[1] = x:narrow(1, 3, 1)
    assert.all_close({ 0.75, 0.5625, 0.5 }, (optim.adamw(constant(torch.zeros(3)), x, config)))
  end)

  it("names a bad setting", function()
    local x = torch.ones(4)
    refuses("beta2 to be a number from 0 and below 1, got 1", optim.adamw, print, x, { beta2 = 1 })
    refuses("a number from 0, got a function", optim.adamw, print, x, { learningRate = print })
  end)

  it("refuses a group that would do nothing", function()
    local x = torch.ones(4)
    refuses(
      "is no part of the flat parameters",
      optim.adamw,
      constant(x),
      x,
      { groups = { { parameters = { x:clone() } } } }
    )
    refuses(
      "group 1 has a number as decay",
      optim.adamw,
      constant(x),
      x,
      { groups = { { parameters = { x }, decay = 0 } } }
    )
    refuses(
      "expected a list of groups",
      optim.adamw,
      constant(x),
      x,
      { groups = { parameters = { x } } }
    )
  end)
end)

describe("gt.clipGradNorm", function()
  for _, target in ipairs(support.targets()) do
    it("scales only a long gradient, without launching, on " .. target.name, function()
      local long, short =
        target.tensor({ 3 * 2 ^ 14, -2 ^ 15, 2 ^ 15, 2 ^ 15, 2 ^ 15 }), target.tensor({ 0.75, 1 })
      gt.flush()
      local before = gt.counts().segments
      local norms = { gt.clipGradNorm(long, 2.5), gt.clipGradNorm(short, 2.5) }
      assert.equal(before, gt.counts().segments)
      assert.same({ 5 * 2 ^ 14, 1.25 }, { norms[1][1], norms[2][1] })
      assert.all_close({ 1.5, -1, 1, 1, 1 }, long, target.tolerance)
      assert.all_close({ 0.75, 1 }, short)
    end)
  end

  it("names a bad limit", function()
    refuses("expected a limit above 0, got 0", gt.clipGradNorm, torch.ones(2), 0)
  end)
end)

it("optim.adamw refuses an option that it does not have, before it evaluates", function()
  assert.error_matches(function()
    optim.adamw(error, torch.zeros(1), { lr = 0.5 })
  end, "unknown option 'lr'; the options are beta1")
end)
