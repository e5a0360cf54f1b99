require("cudnn")

local ones = torch.ones

describe("a layer's error", function()
  it("gives the script's line, the layer, the remedy and the layer's place", function()
    local inner = nn.ConcatTable():add(nn.Tanh()):add(nn.Linear(784, 10))
    local _, message = pcall(function()
      nn.Sequential():add(nn.ReLU()):add(nn.Tanh()):add(inner):forward(ones(64, 28, 28))
    end)
    assert.matches("errors_spec.lua:%d+: nn.Linear", message)
    assert.equal(
      "nn.Linear(784 -> 10): expected 784 features per row, got a 64x28x28 input; "
        .. "put nn.View(784) before it (in layer 3.2 of nn.Sequential)",
      message:match("nn.Linear.*")
    )
  end)

  it("gives the layer's place in backward too", function()
    local inner = nn.ConcatTable():add(nn.Tanh()):add(nn.BatchNormalization(2))
    local model = nn.Sequential():add(nn.ReLU()):add(inner)
    model:forward(ones(3, 2))
    assert.error_matches(function()
      model:backward(ones(3, 2), { ones(3, 2), ones(4, 2) })
    end, "gradOutput of size 3x2, got 4x2 %(in layer 2.2 of nn.Sequential%)")
  end)

  local halfOnes = ones(2):cudaHalf()
  -- stylua: ignore
  for _, case in ipairs({
    { nn.SpatialConvolution(3, 4, 3, 3), ones(2, 1, 5, 5), "expected 3 input channels, got a 2x1x5x5" },
    { nn.SpatialConvolution(1, 4, 7, 7), ones(1, 5, 5), "too small for a 7x7 window" },
    { nn.SpatialMaxPooling(2, 2), ones(4, 4), "expected a 3-D image" },
    { nn.Linear(2, 2):cuda(), ones(2), "expected a torch.CudaTensor, got a torch.DoubleTensor" },
    { nn.Linear(2, 2), { ones(2) }, "expected a tensor as input, got a table" },
    { nn.CAddTable(), ones(2), "expected a table of tensors as input, got a 2 torch.DoubleTensor" },
    { nn.CAddTable(), { ones(2), ones(3) }, "expected 2 elements (2), got 3" },
    { nn.View(4), ones(2, 3), "nn.View(4): expected a multiple of 4 elements in each sample" },
    { nn.Reshape(4), ones(2, 3), "6 elements, which do not make a 2x4 one" },
    { nn.SpatialBatchNormalization(2), ones(2, 2, 2), "expected a 4-D batch, got a 2x2x2" },
    { nn.BatchNormalization(2), ones(2, 3), "expected 2 channels, got a 2x3 input" },
    { nn.LookupTable(3, 2), torch.Tensor({ 4 }), "4 is out of range 1 to 3" },
    { nn.LookupTable(2049, 1):cudaHalf(), halfOnes, "up to 2048, and these ids go up to 2049" },
    { nn.LookupTable(257, 1), ones(2):bfloat16(), "keep them in a torch.LongTensor" },
    { nn.ClassNLLCriterion(), ones(2, 3), "0 is out of range 1 to 3", torch.zeros(2) },
    { nn.ClassNLLCriterion(), ones(2, 3), "expected 2 labels for a 2x3 input", ones(3) },
    { nn.CrossEntropyCriterion(), ones(2, 3), "expected a tensor as target, got nil" },
    { nn.CrossEntropyCriterion():cudaHalf(), ones(2, 2049):cudaHalf(), "CudaLongTensor", halfOnes },
    { nn.BCECriterion(), torch.Tensor({ 0.5, 2 }), "from 0 to 1, got 0.5 to 2", ones(2) },
    { nn.JoinTable(3), { ones(2, 2) }, "a 2x2 torch.DoubleTensor has no dimension 3" },
    { nn.SpatialReflectionPadding(2), ones(1, 2, 5), "padding smaller than the image" },
    { nn.SpatialZeroPadding(-1), ones(1, 2, 5), "cropping leaves nothing of a 1x2x5" },
    { nn.SpatialFullConvolution(2, 1, 1, 1), ones(1, 2, 2), "expected 2 input channels" },
    { nn.MSECriterion(), ones(2, 3), "expected 6 elements (2x3), got 2", ones(2) },
  }) do
    it("says " .. case[3], function()
      assert.error_matches(function()
        case[1]:forward(case[2], case[4])
      end, case[3], 1, true)
    end)
  end

  for _, case in ipairs({
    { "expected outputSize to be 1 or more, got nil", nn.Linear, 3 },
    { "expected kH to be 1 or more, got 0", nn.SpatialMaxPooling, 2, 0 },
    { "do not split into 2 groups", cudnn.SpatialConvolution, 3, 4, 1, 1, 1, 1, 0, 0, 2 },
    { "up to but not including 1, got 1", nn.Dropout, 1 },
    { "at most one -1, got -1, -1", nn.View, -1, -1 },
    { "must not exceed the threshold", nn.Threshold, 0, 1, true },
    { "expected a module to add, got nil", nn.Sequential.add, nn.Sequential() },
    {
      "expected a module to add, got the class nn.ReLU",
      nn.Sequential.add,
      nn.Sequential(),
      nn.ReLU,
    },
    { "the name of a tensor class, got float", nn.Module.type, nn.Tanh(), "float" },
    {
      "before forward",
      nn.Module.backward,
      nn.SpatialMaxPooling(1, 1),
      ones(1, 1, 1),
      ones(1, 1, 1),
    },
  }) do
    it("says " .. case[1], function()
      assert.error_matches(function()
        case[2](table.unpack(case, 3))
      end, case[1], 1, true)
    end)
  end

  it("leaves a Cuda device usable after a bad label", function()
    local criterion, scores = nn.CrossEntropyCriterion():cuda(), torch.zeros(2, 3):cuda()
    assert.error_matches(function()
      criterion:forward(scores, torch.Tensor({ 1, 4 }):cuda())
    end, "4 is out of range 1 to 3")
    assert.near(math.log(3), criterion:forward(scores, ones(2):cuda()), 1e-6)
  end)
end)
