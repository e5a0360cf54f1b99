-- A GPU has kernels of its own for layers with few input channels, and for a convolution whose
-- statistics batch normalisation takes next.
local core = require("gtrun.core")
local support = require("spec.support")

local function run(model, input, gradOutput)
  local _, gradients = model:getParameters()
  gradients:zero()
  local output = model:forward(input):double()
  model:backward(input, gradOutput)
  model:backward(input, gradOutput) -- this one adds to what the first wrote
  return output, gradients:double()
end

local function compare(target, model, input)
  model:type(target.type):get(1).gradInput = nil
  input = target.tensor(input)
  local reference = model:clone():double()
  local gradOutput = target.tensor(torch.randn(reference:clone():forward(input:double()):size()))
  local output, gradients = run(reference, input:double(), gradOutput:double())
  local got, gotGradients = run(model, input, gradOutput)
  assert.all_close(output, got, target.tolerance)
  assert.all_close(gradients, gotGradients, target.tolerance)
  return reference
end

-- As the cases below: ragged tiles, and a set of filters that is not full.
local AMONG_OTHERS = {
  Half = { { 3, 64, 7, 2, 3, 37, 66 }, { 1, 88, 5, 1, 0, 9, 23 } },
  BFloat16 = { { 3, 32, 3, 2, 1, 35, 40 } },
}

describe("a first layer", function()
  for _, target in ipairs(support.targets()) do
    -- Channels, filters, their side, stride and padding; then the input's height and width.
    for _, case in
      ipairs(target.cuda and target.kind ~= "Double" and {
        { 3, 64, 3, 1, 1, 19, 35 },
        { 3, 64, 7, 2, 3, 37, 66 },
        { 1, 128, 5, 1, 0, 9, 23 },
        { 3, 64, 5, 2, 1, 33, 8 },
        { 3, 32, 3, 2, 1, 35, 40 },
        { 3, 88, 4, 2, 0, 20, 37 },
        { 2, 12, 3, 1, 1, 7, 9 },
      } or {})
    do
      it(("of %s is right on %s"):format(table.concat(case, ","), target.name), function()
        local channels, filters, side, stride, pad, height, width = table.unpack(case)
        torch.manualSeed(1)
        local layer = nn.SpatialConvolution(channels, filters, side, side, stride, stride, pad, pad)
        compare(target, nn.Sequential():add(layer), torch.randn(3, channels, height, width))
      end)
    end

    for _, case in ipairs(target.cuda and AMONG_OTHERS[target.kind] or {}) do
      it(
        ("of %s takes the passes around it on %s"):format(table.concat(case, ","), target.name),
        function()
          local channels, filters, side, stride, pad, height, width = table.unpack(case)
          local large = core.large(64)
          finally(function()
            core.large(large)
          end)
          torch.manualSeed(1)
          local layer =
            nn.SpatialConvolution(channels, filters, side, side, stride, stride, pad, pad)
          local input = torch.randn(3, channels, height, width)
          compare(target, nn.Sequential():add(layer:clone()):add(nn.Tanh()), input)
          local normed =
            nn.Sequential():add(layer:noBias()):add(nn.SpatialBatchNormalization(filters))
          local reference = compare(target, normed, input)
          assert.all_close(reference:get(2).running_var, normed:get(2).running_var, 1e-2)
        end
      )
    end

    if target.cuda and target.kind == "Half" then
      it("keeps a NaN through its fused ReLU on " .. target.name, function()
        for _, channels in ipairs({ 3, 64 }) do
          local model =
            nn.Sequential():add(nn.SpatialConvolution(channels, 64, 3, 3)):add(nn.ReLU(true))
          local input = target.tensor(1, channels, 8, 8):zero()
          input[{ 1, 1, 1, 8 }] = 0 / 0
          local output = model:type(target.type):forward(input)
          assert.equal(64, output:ne(output):sum())
        end
      end)

      it("gives batch normalisation its statistics on " .. target.name, function()
        torch.manualSeed(1)
        local model = nn.Sequential():add(nn.SpatialConvolution(32, 64, 1, 1):noBias())
        model:add(nn.SpatialBatchNormalization(64))
        local reference = compare(target, model, torch.randn(16, 32, 32, 32):add(0.5))
        assert.all_close(reference:get(2).running_var, model:get(2).running_var, 1e-3)
      end)
    end
  end
end)
