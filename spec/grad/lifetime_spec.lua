-- What a step under gt.grad costs a device: launches, replays and memory.

local core = require("gtrun.core")
local gt = require("gt")
local optim = require("optim")
require("cunn")
require("spec.support")

local ROWS, COLUMNS, LAYERS = 256, 64, 12
local ACTIVATION = ROWS * COLUMNS * 4

local function layer(x, p)
  local centred = x - x:mean(2)
  local normed = centred / torch.sqrt(torch.pow(centred, 2):mean(2) + 1e-5)
  return x + torch.tanh(gt.linear(normed, p.weight) * 0.5 + p.bias)
end

local function stack(apply)
  local parameters = {}
  for i = 1, LAYERS do
    parameters[i] =
      { weight = torch.randn(COLUMNS, COLUMNS):div(8):cuda(), bias = torch.zeros(COLUMNS):cuda() }
  end
  local x = torch.randn(ROWS, COLUMNS):cuda()
  local gradient = gt.grad(function(p, h)
    for i = 1, LAYERS, 3 do
      h = apply(h, p[i], p[i + 1], p[i + 2])
    end
    return h:mean()
  end)
  return function()
    return gradient(parameters, x)
  end
end

local function three(x, first, second, third)
  return layer(layer(layer(x, first), second), third)
end

-- Of a steady step, in activations.
local function peakOf(step)
  for _ = 1, 4 do
    step()
  end
  cutorch.synchronize()
  collectgarbage()
  collectgarbage()
  local before = gt.memory(nil, true)
  step()
  cutorch.synchronize()
  return (select(2, gt.memory()) - before) / ACTIVATION
end

describe("a step under gt.grad", function()
  local large
  setup(function()
    large = core.large(1024)
  end)
  teardown(function()
    core.large(large)
  end)

  it("is fused, and replays although its results are new tensors", function()
    local step, kept = stack(three), {}
    for i = 1, 5 do
      kept[i] = { step() }
    end
    local before = gt.counts()
    for i = 6, 10 do
      kept[i] = { step() }
    end
    local after = gt.counts()
    local launches = after.launches - before.launches
    assert.is_true(after.replayedLaunches - before.replayedLaunches >= launches - 10)
    assert.is_true(launches < (after.ops - before.ops) / 3)
    assert.equal(before.graphs, after.graphs)
    assert.all_close(kept[1][1][1].weight, kept[10][1][1].weight, 1e-5)
  end)

  it("gives an optimiser its gradients in one copy, with filters as it holds them", function()
    local function train(class)
      torch.manualSeed(1)
      local p, x = {}, torch.randn(2, 32, 4, 4):type(class)
      for i = 1, 4 do
        p[i] = { torch.randn(32, 32, 3, 3):div(20):type(class), torch.randn(32):type(class) }
      end
      local gradient, weights =
        gt.grad(function(q, h)
          for _, filters in ipairs(q) do
            h = torch.tanh(gt.conv2d(h, filters[1], filters[2], { padding = 1 }))
          end
          return h:pow(2):mean()
        end), gt.flatten(p)
      local config, before, gradients, loss = { learningRate = 0.1, momentum = 0.5 }, nil, nil, nil
      for _ = 1, 6 do
        before = gt.counts()
        optim.sgd(function()
          gradients, loss = gradient(p, x)
          return loss, gt.flatten(gradients)
        end, weights, config)
      end
      local after = gt.counts()
      local moves = after.conversions + after.copies - before.conversions - before.copies
      return gradients[2][1], weights, moves
    end
    local expectedGradient, expectedWeights = train("torch.DoubleTensor")
    local gradient, weights, moves = train("torch.CudaDoubleTensor")
    assert.is_true(moves <= 2) -- of the input, for the first layer's two convolutions
    assert.all_close(expectedGradient, gradient, 1e-9)
    assert.all_close(expectedWeights, weights, 1e-9)
  end)

  it("keeps only what backward needs, and less with gt.recompute", function()
    local plain, recomputed = peakOf(stack(three)), peakOf(stack(gt.recompute(three)))
    assert.is_true(plain < 4.5 * LAYERS) -- each layer makes eight values
    assert.is_true(recomputed < 0.75 * plain)
  end)
end)
