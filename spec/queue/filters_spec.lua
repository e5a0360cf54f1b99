-- Filters that are held channels-last in the flat parameters, with their gradients and the
-- optimiser's state. Whatever a script does between steps, it sees what it would without that.

local counted = require("spec.support.counted")
local gt = require("gt")
local optim = require("optim")
require("cudnn").benchmark = false

local function trainer(class, method, between)
  torch.manualSeed(3)
  local function convolution(kind, side)
    return nn[kind](8, 8, side, side, 1, 1, side // 2, side // 2):noBias()
  end
  local model = nn.Sequential():add(convolution("SpatialConvolution", 3))
  model:add(convolution("SpatialConvolution", 3)):add(nn.Tanh())
  model:add(convolution("SpatialFullConvolution", 5)):add(nn.SpatialBatchNormalization(8))
  local run = { model = model:type(class), input = torch.randn(2, 8, 5, 5):type(class) }
  run.weights, run.gradients = model:getParameters()
  run.config, run.seen = { learningRate = 0.01, momentum = 0.9 }, {}
  if method == optim.adam then
    run.config = { learningRate = 0.001, epsilon = 0.01 }
  end
  local turn = 0
  function run.step()
    turn = turn + 1
    method(function()
      run.gradients:zero()
      model:forward(run.input)
      model:backward(run.input, run.input)
      run.seen[#run.seen + 1] = between(run, turn)
      return 0, run.gradients
    end, run.weights, run.config)
  end
  return run
end

local function copiesInStep(run, after)
  for _ = 1, after do
    run.step()
  end
  local counts = counted(run.step)
  return counts.copies + counts.conversions
end

local function clip(run)
  run.gradients:clamp(-2, 2):mul(10 / run.gradients:norm())
end

local BETWEEN = {
  nothing = function() end,
  clipping = clip,
  ["a second backward"] = function(run)
    run.model:backward(run.input, run.input)
  end,
  ["weight decay by hand"] = function(run)
    run.gradients:add(0.1, run.weights)
  end,
  ["a look at one layer"] = function(run)
    return torch.cat(run.model:get(2).weight:float(), run.model:get(1).gradWeight:float())
  end,
  ["a write to part of a filter"] = function(run, turn)
    run.weights:narrow(1, 570 + turn, 9):mul(0.5)
    run.model:get(4).gradWeight:select(4, 2):zero()
  end,
  ["a copy of the state, once"] = function(run, turn)
    if turn == 3 then
      run.weights:copy(run.weights:float())
      run.config.dfdx = run.config.dfdx and run.config.dfdx:clone()
      return (run.config.dfdx or run.config.m):float()
    end
  end,
  ["a layer without a gradient"] = function(run, turn)
    if turn % 2 == 0 then
      run.model:get(2).gradWeight:zero()
    end
  end,
}

describe("filters in the flat parameters", function()
  after_each(function()
    gt.setLayout(true)
  end)

  for name, between in pairs(BETWEEN) do
    for class, method in pairs({ CudaTensor = optim.sgd, CudaHalfTensor = optim.adam }) do
      it(("train alike in a %s with %s between the steps"):format(class, name), function()
        local runs, tolerance = {}, class == "CudaTensor" and 1e-4 or 1e-2
        for i, layout in ipairs({ true, false }) do
          gt.setLayout(layout)
          runs[i] = trainer("torch." .. class, method, between)
          for _ = 1, 6 do
            runs[i].step()
          end
          table.insert(runs[i].seen, runs[i].weights:float())
        end
        for i, seen in ipairs(runs[2].seen) do
          assert.is_true(seen:dist(runs[1].seen[i]) <= tolerance * seen:norm())
        end
      end)
    end
  end

  -- Only the model's input and its gradOutput are copied, once for each convolution that takes them.
  it("are not copied in a steady step, even if the gradient is clipped", function()
    local run = trainer("torch.CudaTensor", optim.sgd, clip)
    local first = copiesInStep(run, 0)
    assert.is_true(first - copiesInStep(run, 3) >= 3 * 3)
  end)

  it("are not copied because another layer adds to its gradient element by element", function()
    local function copies(last)
      local model = nn.Sequential():add(nn.SpatialConvolution(8, 8, 3, 3, 1, 1, 1, 1):noBias())
      local x = torch.randn(2, 8, 4, 4):cuda()
      local weights, gradients = model:add(last):cuda():getParameters()
      local config = { learningRate = 0.01, momentum = 0.9 }
      local function objective()
        gradients:zero()
        model:forward(x)
        model:backward(x, x)
        return 0, gradients
      end
      return copiesInStep({
        step = function()
          optim.sgd(objective, weights, config)
        end,
      }, 4)
    end
    assert.is_true(copies(nn.Mul()) <= copies(nn.MulConstant(2)) + 1) -- its own zero is written
  end)

  it("go back to plain form for a script that keeps needing it", function()
    local run = trainer("torch.CudaTensor", optim.sgd, BETWEEN["weight decay by hand"])
    local first = copiesInStep(run, 0)
    assert.is_true(copiesInStep(run, 3) <= first)
  end)
end)
