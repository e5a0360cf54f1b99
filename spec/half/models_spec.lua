-- Half gradients far below half's range must pass through whole models, with no loss scaler.

local common = require("spec.half.common")
local counted = require("spec.support.counted")
local gt = require("gt")

local agree, chain, convolution = common.agree, common.chain, common.convolution

describe("a half model with no loss scaler", function()
  torch.manualSeed(1)
  local images = torch.randn(4, 3, 48, 48)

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

  it("gets float's gradient where buffers are shared, and written part by part", function()
    local core = require("gtrun.core")
    local usual = core.large(2)
    finally(function()
      core.large(usual)
    end)
    local sides = nn.ParallelTable():add(nn.MulConstant(2 ^ -8)):add(nn.Tanh()):add(nn.Identity())
    local model = chain(convolution(3, 3), nn.Tanh(), nn.SplitTable(2), sides, nn.CAddTable())
    model:add(nn.Parallel(1, 1):add(nn.Tanh()):add(nn.MulConstant(64)):add(nn.Abs()):add(nn.Tanh()))
    model:add(nn.Narrow(2, 2, 40)):add(nn.MulConstant(2 ^ -10))
    agree(model, images, function(net, input, convert)
      local output = gt.shareBuffers(net):forward(input)
      net:backward(input, convert(nn.MSECriterion()):backward(output, output * 2), 1024)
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
