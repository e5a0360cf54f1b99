-- The criteria over images; and what every layer over sequences, images and volumes promises.

local harness = require("spec.nn.harness")
local support = require("spec.support")
require("cudnn").benchmark = false

local values = harness.values

describe("a criterion over images", function()
  local weights, labels =
    torch.Tensor({ 1, 2, 0.5 }), torch.LongTensor({ { { 1, 3 } }, { { 2, 2 } } })
  local input, large = values(2, 3, 1, 2), values(2, 3, 4, 4)
  local function weighted(scores)
    return -(scores[{ 1, 1, 1, 1 }] + 0.5 * scores[{ 1, 3, 1, 2 }] + 2 * scores[{ 2, 2 }]:sum())
      / 5.5
  end
  local entropy = weighted(nn.SpatialLogSoftMax():forward(input))
  local distance = (input - large:sub(1, 2, 1, 3, 2, 2, 2, 3)):pow(2):mean()
  local targets = support.targets()
  for _, case in ipairs({
    { nn.SpatialClassNLLCriterion(weights), input, labels, weighted(input) },
    { cudnn.SpatialCrossEntropyCriterion(weights), input, labels, entropy },
    {
      cudnn.VolumetricCrossEntropyCriterion(weights),
      input:view(2, 3, 1, 1, 2),
      labels:view(2, 1, 1, 2),
      entropy,
    },
    { nn.SpatialAutoCropMSECriterion(), input, large, distance },
  }) do
    local original, x, y, loss = table.unpack(case)
    for _, target in ipairs(targets) do
      it(torch.type(original) .. " on " .. target.name, function()
        local slopes = harness.slopes(x, function()
          return original:forward(x, y)
        end)
        local output, gradInput =
          original:clone():type(target.type)(target.tensor(x), target.tensor(y))
        assert.all_close(loss, output, target.tolerance)
        assert.all_close(slopes, gradInput, math.max(target.tolerance, 1e-7))
      end)
    end
  end
end)

for _, case in ipairs({
  { nn.SpatialConvolutionLocal(2, 2, 4, 4, 2, 2), 2, 4, 4 },
  { nn.SpatialConvolutionMap(nn.tables.full(2, 2), 2, 2), 2, 4, 4 },
  { nn.SpatialDepthWiseConvolution(2, 2, 2, 2), 2, 4, 4 },
  { nn.SpatialAdaptiveMaxPooling(3, 3), 2, 4, 4 },
  { nn.SpatialAdaptiveAveragePooling(3, 3), 2, 4, 4 },
  { nn.SpatialContrastiveNormalization(2), 2, 4, 4 },
  { nn.SpatialCrossMapLRN(3), 2, 4, 4 },
  { nn.SpatialUpSamplingNearest(2), 2, 4, 4 },
  { nn.SpatialUpSamplingBilinear(2), 2, 4, 4 },
  { nn.PixelShuffle(2), 4, 2, 2 },
  { nn.TemporalConvolution(2, 3, 2), 4, 2 },
  { nn.TemporalMaxPooling(2), 4, 2 },
  { nn.TemporalDynamicKMaxPooling(2), 4, 2 },
  { nn.VolumetricConvolution(2, 2, 2, 2, 2), 2, 3, 3, 3 },
  { nn.VolumetricFullConvolution(2, 2, 2, 2, 2), 2, 3, 3, 3 },
  { nn.VolumetricMaxPooling(2, 2, 2, 1, 1, 1), 2, 3, 3, 3 },
}) do
  describe(torch.type(case[1]), function()
    local layer, batch = case[1]:clone(), values(3, table.unpack(case, 2))
    local output = layer:forward(batch):clone()
    local gradOutput = values(output:size())
    local gradInput = layer:backward(batch, gradOutput):clone()

    it("treats a strided sample as it does a row of a batch", function()
      local function strided(tensor)
        return tensor[2]:transpose(1, 2):clone():transpose(1, 2)
      end
      harness.allClose(
        { output[2], gradInput[2] },
        { layer(strided(batch), strided(gradOutput)) },
        1e-12
      )
    end)

    it("keeps nothing after clearState, and works after a save", function()
      assert.is_nil(layer:clearState().scratch)
      local loaded = torch.deserialize(torch.serialize(layer))
      harness.allClose({ output, gradInput }, { loaded(batch, gradOutput) }, 1e-12)
    end)

    it("refuses an input or a gradient of the wrong shape or type", function()
      for _, bad in ipairs({ values(7), batch:float(), { batch } }) do
        assert.error_matches(function()
          layer:forward(bad)
        end, "expected")
      end
      layer:forward(batch)
      assert.error_matches(function()
        layer:backward(batch, gradOutput[1])
      end, "as gradOutput")
    end)

    it("runs where its tensors are, whatever the current device", function()
      local moved, x, dy
      require("cutorch").withDevice(support.deviceCount, function()
        moved, x, dy = layer:clone():cuda(), batch:cuda(), gradOutput:cuda()
      end)
      harness.allClose({ output, gradInput }, { moved(x, dy) }, 2e-5)
      assert.equal(support.deviceCount, moved.gradInput:getDevice())
    end)

    it("skips a gradInput that is nil", function()
      local first = layer:clone()
      first.gradInput = nil
      assert.is_nil((select(2, first(batch, gradOutput))))
    end)
  end)
end

describe("an error names the cause:", function()
  for _, case in ipairs({
    { "odd sides, got a 4x4", "SpatialSubtractiveNormalization", { 1, torch.ones(4, 4) } },
    { "whole number as the scale, got 1.5", "SpatialUpSamplingNearest", { 1.5 } },
    { "nearest or linear, got cubic", "UpSampling", { 2, "cubic" } },
    { "no overlap", "SpatialMaxUnpooling", { nn.SpatialMaxPooling(3, 3, 2, 2) } },
    { "has not run forward", "SpatialMaxUnpooling", { nn.SpatialMaxPooling(2, 2) }, { 1, 2, 2 } },
    { "expected 3 features in a frame, got a 4x2", "TemporalConvolution", { 3, 1, 2 }, { 4, 2 } },
    {
      "a side of 2 with padding 0 is too small",
      "VolumetricConvolution",
      { 1, 1, 3, 1, 1 },
      { 1, 2, 4, 4 },
    },
    { "a multiple of 4 planes", "PixelShuffle", { 2 }, { 3, 2, 2 } },
    {
      "cannot fit 4 different windows",
      "SpatialFractionalMaxPooling",
      { 2, 2, 4, 4 },
      { 1, 4, 4 },
    },
    { "leaves nothing", "SpatialReplicationPadding", { -1 }, { 1, 2, 2 } },
    { "expected 5 frames or more", "TemporalDynamicKMaxPooling", { 5 }, { 4, 2 } },
  }) do
    it(case[1], function()
      assert.error_matches(function()
        nn[case[2]](table.unpack(case[3])):forward(values(table.unpack(case[4])))
      end, case[2] .. ".*" .. case[1])
    end)
  end
end)

it("cudnn.convert renames the layers that have a twin, and no others", function()
  local model = nn.Sequential()
    :add(nn.SpatialDivisiveNormalization())
    :add(nn.SpatialCrossMapLRN(3))
    :add(nn.SpatialSoftMax())
  local before = tostring(model)
  assert.matches(
    "%): nn.SpatialDivisiveNormalization.*cudnn.SpatialCrossMapLRN.*cudnn.SpatialSoftMax",
    tostring(cudnn.convert(model, cudnn))
  )
  assert.equal(before, tostring(cudnn.convert(model, nn)))
end)
