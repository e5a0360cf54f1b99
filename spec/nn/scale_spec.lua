-- Half gradients far below half's range must give float's results, with no loss scaler.

require("cunn")
require("cudnn").benchmark = false
local counted = require("spec.support.counted")
local gt = require("gt")
local support = require("spec.support")

local PAIRS =
  { { "torch.HalfTensor", "torch.FloatTensor" }, { "torch.CudaHalfTensor", "torch.CudaTensor" } }

local function rounded(tensor)
  return tensor:half():double()
end

-- Relative to the norm, however small that is.
local function near(expected, actual, tolerance)
  expected, actual = expected:double(), actual:double()
  local gap = (actual - expected):norm() / expected:norm()
  assert(gap <= (tolerance or 5e-3), ("off by %.3g of the norm"):format(gap))
end

local function convolution(inputs, outputs)
  return nn.SpatialConvolution(inputs, outputs, 3, 3, 1, 1, 1, 1)
end

local function chain(...)
  local model = nn.Sequential()
  for _, layer in ipairs({ ... }) do
    model:add(layer)
  end
  return model
end

-- backward(model, input, convert) runs the passes of a step. Some pass `backward` a large scale, so
-- that the gradients of these small models lie in the range that those of large ones do.
local function agree(model, input, backward, tolerance)
  for _, pair in ipairs(PAIRS) do
    local results = {}
    for i, class in ipairs(pair) do
      local net = model:clone():half():type(class)
      local _, gradients = net:getParameters()
      for _ = 1, 2 do -- the second step meets what the first has left in the buffers
        gradients:zero()
        backward(net, rounded(input):type(class), function(value)
          return torch.isTensor(value) and rounded(value):type(class) or value:clone():type(class)
        end)
        results[i] = results[i] or {}
        table.insert(results[i], gradients:double())
      end
    end
    near(results[2][1], results[1][1], tolerance)
    near(results[2][2], results[1][2], tolerance)
  end
end

describe("a half model with no loss scaler", function()
  torch.manualSeed(1)
  local images = torch.randn(4, 3, 48, 48)
  -- Its outputs are about 2^-8, so its errors can be as small as late in the training of a large one.
  local restorer = chain(convolution(3, 4), nn.Tanh(), convolution(4, 3), nn.MulConstant(2 ^ -6))
  local clean = restorer:forward(images) + 2 ^ -7
  local function mse(convert, output)
    local criterion = convert(nn.MSECriterion())
    criterion:forward(output, convert(clean))
    return criterion:backward(output, convert(clean))
  end

  local function stepsBetween(name, makeGradient)
    it(name, function()
      agree(restorer, images, function(net, input, convert)
        net:backward(input, makeGradient(net:forward(input), convert), 1024)
      end)
    end)
  end

  stepsBetween("gets float's gradient under a loss over every pixel", function(output, convert)
    return mse(convert, output)
  end)
  stepsBetween("allows weights, masks and limits on the gradient", function(output, convert)
    local gradient = mse(convert, output):mul(0.01):cmul(convert(images:gt(0):double()))
    gradient:narrow(2, 2, 1):mul(3)
    gradient:narrow(4, 1, 4):zero()
    gradient[2]:div(100)
    return (gradient * 40):clamp(-4e-7, 4e-7)
  end)
  stepsBetween("allows sums of gradients", function(output, convert)
    local other = convert(nn.AbsCriterion()):backward(output, convert(images))
    local sum = output:clone():zero():add(0.01, other):add(1e-5, output)
    return sum + mse(convert, output)
  end)
  stepsBetween("allows a MultiCriterion", function(output, convert)
    local both = nn.MultiCriterion():add(nn.SmoothL1Criterion(), 0.5):add(nn.MSECriterion(), 0.1)
    return convert(both):backward(output, convert(clean))
  end)
  stepsBetween("allows a script's own mean", function(output, convert)
    return (output - convert(clean)):div(output:nElement())
  end)
  stepsBetween("allows a criterion in float", function(output, convert)
    local wide = output:type():find("Cuda") and "torch.CudaTensor" or "torch.FloatTensor"
    local criterion = nn.MSECriterion():type(wide)
    return (criterion:backward(output:type(wide), convert(clean):type(wide)) * 0.5):typeAs(output)
  end)
  stepsBetween("allows formulas that are not linear", function(output, convert)
    local gradient = mse(convert, output)
    return gradient:clone():add(1e-7):clamp(-1, -1e-8)
  end)
  stepsBetween("is not disturbed by a script that looks at the gradient", function(output, convert)
    local gradient = mse(convert, output)
    torch.serialize({ gradient:norm(), gradient[1][1][1][1], tostring(gradient[1][1]), gradient })
    gradient[1][1]:apply(function() end)
    return gradient
  end)

  it("gets float's gradient through branches, normalisation and resampling", function()
    local branch = chain(nn.SpatialAveragePooling(2, 2, 2, 2), convolution(4, 4))
    branch:add(nn.SpatialBatchNormalization(4)):add(nn.SpatialUpSamplingNearest(2))
    local model = chain(convolution(3, 4), nn.ConcatTable():add(branch):add(nn.Identity()))
    model:add(nn.JoinTable(2)):add(nn.SpatialFullConvolution(8, 3, 3, 3, 1, 1, 1, 1))
    local labels = torch.LongTensor(4, 48, 48):random(3)
    model:add(nn.MulConstant(2 ^ -10))
    agree(model, images, function(net, input, convert)
      local criterion = convert(cudnn.SpatialCrossEntropyCriterion())
      criterion:forward(net:forward(input), labels)
      net:backward(input, criterion:backward(net.output, labels), 1024)
    end)
  end)

  for _, mean in ipairs({
    nn.SpatialAveragePooling(256, 256),
    nn.SpatialAdaptiveAveragePooling(1, 1),
    chain(nn.View(2, -1), nn.Mean(2)),
  }) do
    it("gets float's gradient through the mean of a whole image by " .. torch.type(mean), function()
      local model = chain(convolution(3, 2), mean, nn.View(2), nn.MulConstant(2 ^ -3))
      agree(model, torch.rand(1, 3, 256, 256), function(net, input, convert)
        local criterion = convert(nn.MSECriterion())
        local target = net:forward(input) + 2 ^ -3
        criterion:forward(net.output, target)
        net:backward(input, criterion:backward(net.output, target))
      end)
    end)
  end

  it("gets float's gradient in recurrent layers and transformers", function()
    local lstm = cudnn.LSTM(4, 8, 2):double()
    local block = gt.nn.TransformerBlock(8, 2)
    agree(chain(lstm, block), torch.randn(6, 6, 4), function(net, input, convert)
      local output = net:forward(input)
      local gradient = convert(nn.MSECriterion()):backward(output, output:clone():fill(1))
      net:backward(input, gradient:mul(2 ^ -16), 2 ^ 16)
    end, 1e-2)
  end)

  it("gets float's gradient from gt.nn.LinearCrossEntropy", function()
    local model = chain(nn.ParallelTable():add(nn.Linear(4, 8)):add(nn.Identity()))
    model:add(gt.nn.LinearCrossEntropy(8, 5))
    local labels = torch.LongTensor(4096):random(5)
    agree(model, torch.randn(4096, 4), function(net, input)
      net:forward({ input, labels })
      net:backward({ input, labels }, 2 ^ -10, 2 ^ 10)
    end)
  end)

  it("does not overflow where errors are large and a layer adds them all up", function()
    local model = chain(nn.Linear(2, 3), nn.View(-1, 3, 1, 1), nn.SpatialUpSamplingNearest(128))
    agree(model, torch.rand(1, 2), function(net, input, convert)
      local criterion, target =
        convert(nn.MSECriterion()), convert(torch.ones(1, 3, 128, 128) * 255)
      criterion:forward(net:forward(input), target)
      net:backward(input, criterion:backward(net.output, target))
    end)
  end)

  it("gets float's gradient on two devices", function()
    local results = {}
    for i, class in ipairs(PAIRS[2]) do
      local net = restorer:clone():half():type(class)
      net = nn.DataParallelTable(1):add(net, { 1, support.deviceCount })
      local gradients, input = select(2, net:getParameters()):zero(), rounded(images):type(class)
      local criterion = nn.MSECriterion():type(class)
      net:backward(input, criterion:backward(net:forward(input), rounded(clean):type(class)), 1024)
      results[i] = gradients
    end
    near(results[2], results[1])
  end)

  it("launches no more, and waits no more, than bfloat16 does", function()
    local counts = {}
    for i, class in ipairs({ "torch.CudaHalfTensor", "torch.CudaBFloat16Tensor" }) do
      local net = chain(convolution(4, 8), nn.SpatialBatchNormalization(8), nn.ReLU(true))
      net:add(nn.ConcatTable():add(convolution(8, 8)):add(nn.Identity())):add(nn.CAddTable(true))
      net:add(nn.SpatialAveragePooling(4, 4)):add(nn.View(8)):add(nn.Dropout()):add(nn.Linear(8, 4))
      local parameters, gradients = net:type(class):getParameters()
      local criterion, config = nn.CrossEntropyCriterion():type(class), { momentum = 0.9 }
      local input, labels = torch.randn(256, 4, 4, 4):type(class), torch.CudaLongTensor(256):fill(1)
      for _ = 1, 4 do
        counts[i] = counted(function()
          gradients:zero()
          criterion:forward(net:forward(input), labels)
          net:backward(input, criterion:backward(net.output, labels))
          optim.sgd(function()
            return 0, gradients
          end, parameters, config)
        end)
      end
    end
    assert.same({ counts[2].ops, counts[2].segments }, { counts[1].ops, counts[1].segments })
    assert.equal(counts[2].replayedSegments, counts[1].replayedSegments)
  end)
end)

for _, pair in ipairs(PAIRS) do
  local class = pair[1]

  describe("each averaging criterion's gradient in a " .. class, function()
    torch.manualSeed(1)
    local x, unit = rounded(torch.randn(512, 4)), rounded(torch.rand(512, 4) * 0.9 + 0.05)
    local signs, labels = torch.randn(512, 4):sign(), torch.Tensor(512):random(4)
    local lists = torch.cat(labels, torch.zeros(512, 3), 2)
    for _, case in ipairs({
      { nn.AbsCriterion(), x, unit },
      { nn.BCECriterion(), unit, signs:gt(0):double() },
      { nn.ClassNLLCriterion(), x, labels },
      { nn.ClassSimplexCriterion(4), x, labels },
      { nn.CosineEmbeddingCriterion(), { x, unit }, signs:select(2, 1) },
      { nn.CrossEntropyCriterion(), x, labels },
      { nn.DistKLDivCriterion(), x, unit },
      { nn.DistanceRatioCriterion(), { x, unit }, labels },
      { nn.HingeEmbeddingCriterion(), x, signs },
      { nn.MSECriterion(), x, unit },
      { nn.MarginCriterion(), x, signs },
      { nn.MarginRankingCriterion(), { x, unit }, signs },
      { nn.ModuleCriterion(nn.MSECriterion(), nn.Tanh()), x, unit },
      { nn.MultiLabelMarginCriterion(), x, lists },
      { nn.MultiLabelSoftMarginCriterion(), x, unit },
      { nn.MultiMarginCriterion(), x, labels },
      {
        nn.ParallelCriterion(true):add(nn.MSECriterion()):add(nn.AbsCriterion(), 0.1),
        { x, x },
        unit,
      },
      { nn.SmoothL1Criterion(), x, unit },
      { nn.SoftMarginCriterion(), x, signs },
      { nn.WeightedMSECriterion(unit[1]), x, unit },
    }) do
      it("keeps its digits under a tiny weight: " .. torch.type(case[1]), function()
        local results = {}
        for i, each in ipairs(pair) do
          local criterion, input = case[1]:clone():type(each), case[2]
          input = torch.isTensor(input) and input:type(each)
            or { input[1]:type(each), input[2]:type(each) }
          local _, gradient = criterion(input, case[3]:type(each))
          results[i] = (torch.isTensor(gradient) and gradient or gradient[2]):mul(1e-5)
        end
        near(results[2], results[1])
      end)
    end
  end)

  describe("gt.grad on a " .. class, function()
    torch.manualSeed(1)
    local x, target = rounded(torch.randn(256, 256)), rounded(torch.randn(256, 256) / 1024)
    for name, lossOf in pairs({
      ["a traced criterion"] = function(output, wanted)
        return nn.MSECriterion():type(wanted:type()):forward(output, wanted)
      end,
      ["a weighted criterion"] = function(output, wanted)
        return nn.SmoothL1Criterion():type(wanted:type()):forward(output, wanted) / 2
      end,
      ["means along dimensions"] = function(output, wanted)
        return torch.pow(output - wanted, 2):mean(1):mean(2)
      end,
      ["a sum over a count that is a tensor"] = function(output, wanted)
        return torch.pow(output - wanted, 2):sum() / wanted:clone():fill(1):sum()
      end,
      ["a mean in float"] = function(output, wanted)
        return torch.pow(output:type(pair[2]) - wanted:type(pair[2]), 2):mean()
      end,
    }) do
      it("gets float's gradient through " .. name, function()
        local results = {}
        for i, each in ipairs(pair) do
          local input, wanted = x:type(each), target:type(each)
          results[i] = gt.grad(function(weight)
            return lossOf(torch.cmul(input * 64, weight:expandAs(input)), wanted)
          end)(torch.Tensor(1, 256):fill(2 ^ -17):type(each))
        end
        near(results[2], results[1])
      end)
    end
  end)

  describe("a scaled gradient in a " .. class, function()
    local VALUE, gradient = 2 ^ -29, nil
    before_each(function()
      local input = torch.Tensor(64, 64):fill(2 ^ -18):type(class)
      gradient = select(2, nn.MSECriterion():type(class)(input, input:clone():zero()))
    end)

    it("shows its true values to every reader", function()
      for name, read in pairs({
        element = gradient[3][4],
        storage = gradient:storage()[7],
        table = gradient:totable()[2][2],
        sum = gradient:sum() / 4096,
        norm = gradient:norm() / 64,
        max = gradient:max(),
        rows = gradient:mean(2)[5][1],
        float = gradient:float()[1][1],
        double = gradient:t():double()[1][1],
        cuda = gradient:cuda()[1][1],
        clone = gradient:clone()[1][1],
        log = math.exp(gradient:float():log()[1][1]),
        dot = gradient:dot(gradient:clone():fill(1)) / 4096,
        compared = gradient:gt(VALUE / 2):sum() == 4096
          and gradient:lt(VALUE * 2):sum() * VALUE / 4096,
      }) do
        assert.near(1, read / VALUE, 1e-5, name)
      end
      gradient:apply(function(value)
        assert.equal(VALUE, value)
      end)
      assert.equal(VALUE, gradient[64][64])
    end)

    it("keeps its digits through a script's own formula and C op", function()
      local slope = gt.pointwise("slope(tensor dy, tensor x)", "dy * (1 + x * x)")
      local ones = gradient:clone():fill(1)
      local result = require("spec.ops").mirror(ones.new(), slope(gradient, ones), nil, 1.5)
      assert.equal(3 * VALUE, result[2][2])
    end)

    it("does not change how other tiny numbers are rounded", function()
      assert.equal(0, torch.FloatTensor(4096):fill(VALUE):type(class):max())
    end)

    it("is saved as halves", function()
      assert.equal(2 ^ -20, torch.deserialize(torch.serialize(gradient:mul(512)))[1][1])
    end)

    it("takes large values in any part", function()
      gradient[1][1] = 1000
      gradient:select(2, 2):fill(-60000)
      gradient[3]:copy(torch.ones(64))
      assert.same({ 1000, -60000, 1 }, { gradient[1][1], gradient[9][2], gradient[3][2] })
      assert.equal(1000 + 64 - 63 * 60000, math.floor(gradient:sum() + 0.5))
    end)

    it("is added to large values, and is multiplied by them, without overflow", function()
      assert.equal(60000, (gradient + gradient:clone():fill(60000)):min())
      assert.equal(1024, gradient:mul(2 ^ 39):max())
    end)

    it("keeps rows that have been weighted one by one", function()
      for row = 1, 64 do
        gradient[row]:mul(16 ^ (row % 3 - 1))
      end
      near(torch.Tensor({ 1, 16, 1 / 16 }) * VALUE, gradient:select(2, 1):narrow(1, 1, 3))
    end)

    it("gives an optimiser its digits, as when an image is what learns", function()
      local image = gradient:clone():zero()
      optim.adam(function()
        return 0, gradient
      end, image, { learningRate = 1, epsilon = 0 })
      assert.near(-1, image[1][1], 1e-3)
    end)
  end)
end
