local gt = require("gt")
local support = require("spec.support")
require("cudnn").benchmark = false

-- Gives the losses and the last parameters. With a scaler, skipped steps are tried again.
local function train(model, criterion, input, target, method, config, steps, scaler)
  local parameters, gradients = model:getParameters()
  local function objective()
    gradients:zero()
    local output = model:forward(input)
    local loss = criterion:forward(output, target)
    local gradOutput = scaler and scaler:backward(criterion, output, target)
      or criterion:backward(output, target)
    model:backward(input, gradOutput)
    return loss, gradients
  end
  local losses = {}
  while #losses < steps do
    local _, loss, taken
    if scaler then
      _, loss, taken = scaler:step(method, objective, parameters, config)
    else
      _, loss = method(objective, parameters, config)
    end
    losses[#losses + 1] = taken ~= false and loss[1] or nil
  end
  return losses, parameters
end

describe("a 16-bit convnet with default settings", function()
  torch.manualSeed(1)
  local model = nn.Sequential():add(nn.SpatialConvolution(3, 8, 3, 3))
  model:add(nn.SpatialBatchNormalization(8)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
  model:add(nn.View(72)):add(nn.Linear(72, 5))
  local images, labels = torch.randn(16, 3, 8, 8), torch.Tensor(16):random(1, 5)

  local function curve(class, method)
    local criterion = nn.CrossEntropyCriterion():type(class)
    local input, target = images:type(class), labels:type(class)
    return (train(model:clone():type(class), criterion, input, target, optim[method], {}, 100))
  end

  for _, method in ipairs({ "sgd", "adam", "rmsprop" }) do
    for _, target in ipairs(support.targets()) do
      if target.kind == "Half" or target.kind == "BFloat16" then
        it(("tracks float under %s on %s"):format(method, target.name), function()
          local expected = curve("torch.FloatTensor", method)
          assert.is_true(expected[100] < expected[1] - 0.1)
          assert.all_close(expected, curve(target.type, method), 0.02)
        end)
      end
    end
  end
end)

describe(
  "a half convolution over 368x1224 images, under a loss averaged over every pixel",
  function()
    torch.manualSeed(1)
    local batch = support.onGpu and 8 or 1
    local convolution = cudnn.SpatialConvolution(3, 13, 3, 3, 2, 2, 1, 1)
    convolution.gradInput = nil
    local model = nn.Sequential():add(nn.ConcatTable():add(convolution)):add(nn.CAddTable(true))
    local images = torch.CudaTensor(batch, 3, 368, 1224):normal()
    local wanted = torch.CudaTensor(batch, 13, 184, 612):uniform()

    local function run(class, scaler)
      local copy, criterion = model:clone():type(class), nn.MSECriterion():type(class)
      local input, target, config = images:type(class), wanted:type(class), { learningRate = 1 }
      return train(copy, criterion, input, target, optim.sgd, config, 3, scaler)
    end

    it("tracks float, with or without a loss scaler", function()
      local expected, parameters = run("torch.CudaTensor")
      assert.is_true(expected[3] < 0.7 * expected[1])
      for _, scaler in ipairs({ false, gt.LossScaler() }) do
        local losses, halves = run("torch.CudaHalfTensor", scaler)
        assert.all_close(expected, losses, 1e-3)
        assert.all_close(parameters, halves, 1e-3)
      end
    end)
  end
)

describe("gt.LossScaler", function()
  for _, class in ipairs({ "torch.HalfTensor", "torch.CudaHalfTensor" }) do
    local function tensor(values)
      return torch.Tensor(values):type(class)
    end

    it("scales before the gradient is rounded to a " .. class, function()
      local scaler, tiny = gt.LossScaler(), tensor({ 2 ^ -24, 0, 0, 0, 0, 0, 0, 0 })
      local gradient = scaler:backward(nn.MSECriterion():type(class), tiny, tiny:clone():zero())
      assert.equal(2 ^ -10, gradient[1])
      gradient = scaler:backward(nn.CrossEntropyCriterion():type(class), tensor({ 0, -20 }), 1)
      assert.near(2 ^ 16 * math.exp(-20), gradient[2], 2e-7)
    end)

    it("skips a step that overflows, and grows again, in a " .. class, function()
      local scaler, state = gt.LossScaler({ growthInterval = 2 }), {}
      local x, criterion, log = tensor({ 1 }), nn.MSECriterion():type(class), {}
      for i = 1, 4 do
        local _, _, taken = scaler:step(optim.sgd, function()
          return 0, scaler:backward(criterion, x, tensor({ 0 }))
        end, x, { learningRate = 0.25 }, state)
        log[i] = { taken, scaler.scale, x[1] }
      end
      assert.same({
        { false, 2 ^ 15, 1 },
        { false, 2 ^ 14, 1 },
        { true, 2 ^ 14, 0.5 },
        { true, 2 ^ 15, 0.25 },
      }, log)
      assert.same({ 2, 2 }, { scaler.skipped, state.evalCounter })
    end)

    it("serves a script's own criterion and optimiser in a " .. class, function()
      local scaler, x, criterion = gt.LossScaler({ scale = 8 }), tensor({ 1 }), nn.Criterion()
      function criterion:updateGradInput(input)
        return input:clone()
      end
      local function descend(objective, point)
        return point:add(-0.25, (select(2, objective(point)))), {}
      end
      scaler:step(descend, function()
        return 0, scaler:backward(criterion, x)
      end, x, {})
      assert.equal(0.75, x[1])
    end)
  end

  it("refuses a gradient that it did not scale, and unknown options", function()
    assert.error_matches(function()
      gt.LossScaler():step(optim.sgd, function(x)
        return 0, x
      end, torch.ones(1))
    end, "must call scaler:backward")
    assert.error_matches(function()
      gt.LossScaler({ scal = 2 })
    end, "unknown option 'scal'; the options are growthInterval, scale")
    assert.error_matches(function()
      gt.LossScaler({ growthInterval = 0.5 })
    end, "growthInterval to be a whole number from 1, got 0.5")
  end)
end)
