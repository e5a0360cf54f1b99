local harness = require("spec.nn.harness")
local support = require("spec.support")

local function normalize(x, layer)
  local result = torch.DoubleTensor(x)
  for c = 1, result:size(2) do
    local channel, mean, variance = result:select(2, c), 0, 0
    local list = channel:clone():view(-1):totable()
    for _, value in ipairs(list) do
      mean, variance = mean + value / #list, variance + value * value / #list
    end
    variance = variance - mean * mean
    if not layer.train then
      mean, variance = layer.running_mean[c], layer.running_var[c]
    end
    channel:apply(function(value)
      value = (value - mean) / math.sqrt(variance + layer.eps)
      return layer.affine and value * layer.weight[c] + layer.bias[c] or value
    end)
  end
  return result
end

local trained = nn.SpatialBatchNormalization(3)
trained.running_mean:copy(torch.Tensor({ 0.5, -1, 0 }))
trained.running_var:copy(torch.Tensor({ 2, 0.25, 1 }))
trained:evaluate()

for _, case in ipairs({
  { "of rows", nn.BatchNormalization(5), harness.values(7, 5) },
  { "with no parameters", nn.BatchNormalization(3, 0.5, nil, false), harness.values(6, 3) },
  { "of images", nn.SpatialBatchNormalization(3), harness.values(2, 3, 3, 5) },
  { "when evaluating", trained, harness.values(2, 3, 3, 5) },
}) do
  harness.layer(
    "batch normalisation " .. case[1],
    { layer = case[2], input = case[3], reference = normalize }
  )
end

describe("batch normalisation", function()
  for _, target in ipairs(support.targets()) do
    it("keeps its running statistics in at least float on " .. target.name, function()
      local layer = nn.BatchNormalization(1, nil, 1e-4):type(target.type)
      layer:forward(target.tensor({ { 1 }, { 5 } }))
      assert.all_close({ 3e-4 }, layer.running_mean, 1e-9)
      assert.all_close({ 1.0007 }, layer.running_var, 1e-6)
      assert.all_close({ 3 }, layer.save_mean, 1e-6)
      assert.all_close({ 0.5 }, layer.save_std, 1e-5)
    end)
  end

  it("gives the same gradients in one call as in two", function()
    local input, gradOutput = harness.values(4, 3), harness.values(4, 3)
    local joint = nn.BatchNormalization(3)
    joint:forward(input)
    local apart = joint:clone()
    assert.all_close(joint:backward(input, gradOutput), apart:updateGradInput(input, gradOutput))
    assert.all_close({ 0, 0, 0 }, apart.gradWeight)
    apart:accGradParameters(input, gradOutput)
    assert.all_close(joint.gradWeight, apart.gradWeight)
  end)

  it("takes a single image when evaluating", function()
    local input = harness.values(1, 3, 3, 2)
    local output, gradInput = trained:clone()(input, input)
    harness.allClose({ output[1], gradInput[1] }, { trained(input[1], input[1]) }, 1e-12)
  end)
end)
