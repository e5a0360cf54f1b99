-- The convolutions that take whole programs as their prologue or epilogue: 1x1 and depthwise.

local convolutions = require("spec.queue.convolutions")
local core = require("gtrun.core")
local counted = require("spec.support.counted")
local gt = require("gt")
local support = require("spec.support")
require("cudnn").benchmark = false

local K = core.nn
local CLASSES = { "torch.CudaHalfTensor", "torch.CudaBFloat16Tensor", "torch.CudaTensor" }
local ONE_BY_ONE, whole = convolutions.ONE_BY_ONE, convolutions.whole

local function distance(expected, actual)
  return (expected:double() - actual:double()):norm() / expected:double():norm()
end

describe("a convolution with an epilogue", function()
  setup(convolutions.fuseSmallOnes)
  teardown(convolutions.restore)

  -- Returns the results of both directions, each with a tensor added, and their sums by channel.
  local function bothWays(class, ...)
    local x, y, w, b = table.unpack(require("pl.tablex").imap(function(t)
      return t:type(class)
    end, { ... }))
    local sums = class == "torch.DoubleTensor" and class or "torch.CudaTensor"
    local out, dx = x.new(), x.new()
    K.conv(out, x, w, b, table.unpack(ONE_BY_ONE)):abs():fmod(3)
    K.conv_grad_input(dx, x, out, w, table.unpack(ONE_BY_ONE)):fmod(5)
    local again = K.conv(x.new(), x, w, nil, table.unpack(ONE_BY_ONE)):add(out):cmul(y)
    return { out, dx, again, dx:type(sums):sum(1) }
  end

  -- Channels, filters, and the window's sides, strides and padding.
  for _, case in ipairs({
    { 3, 64, 4, 4, 2, 2, 1, 1 },
    { 3, 32, 3, 3, 1, 1, 1, 1 },
    { 1, 40, 5, 7, 3, 2, 0, 3 },
    { 2, 21, 3, 3, 4, 1, 1, 0 },
  }) do
    it("is exact on the patches of a few channels, as " .. table.concat(case, " "), function()
      local inputs, outputs, height, width, down, across, top, left = table.unpack(case)
      local layer = nn.SpatialConvolution(inputs, outputs, width, height, across, down, left, top)
      layer.weight:random(-2, 2)
      layer.bias:random(-2, 2)
      local x = whole(3, inputs, 13, 18)
      local dy = layer:forward(x):clone():random(-1, 1)
      local function results(own)
        local class = own.weight:type()
        own:zeroGradParameters()
        for _, scale in ipairs({ 1, 1, 0.5 }) do
          own:forward(x:type(class))
          own:backward(x:type(class), dy:type(class), scale)
        end
        return { own.output, own.gradInput, own.gradWeight, own.gradBias }
      end
      local expected = results(layer:clone())
      gt.profile.start({ output = false, rows = 100 })
      local actual, ops = results(layer:cuda()), gt.profile.stop().ops
      assert.truthy(require("pl.tablex").find_if(ops, function(op)
        return op.name == "fold"
      end))
      for i, result in ipairs(actual) do
        assert.all_close(expected[i], result, 0)
      end
    end)
  end

  -- The window's sides and padding: each odd and even, as they start a GPU's phases differently.
  for i, case in ipairs({ { 4, 4, 1, 1 }, { 2, 2, 0, 0 }, { 6, 4, 2, 3 }, { 4, 2, 3, 0 } }) do
    it("is exact transposed at stride 2, as " .. table.concat(case, " "), function()
      local height, width, top, left = table.unpack(case)
      local layer = nn.SpatialFullConvolution(16, 24, width, height, 2, 2, left, top)
      layer.weight:random(-1, 1)
      layer.bias:random(-2, 2)
      local x, class = whole(3, 16, 9, 11), CLASSES[1 + i % #CLASSES]
      assert.all_close(layer:forward(x), layer:clone():type(class):forward(x:type(class)), 0)
    end)
  end

  for _, class in ipairs(CLASSES) do
    -- Channels in and out, and pixels: ragged tiles, each shape of block, and several rounds.
    for _, case in ipairs({
      { 8, 16, 9 },
      { 24, 144, 35 },
      { 64, 96, 101 },
      { 120, 264, 50 },
      { 256, 40, 77 },
      { 16, 8, support.onGpu and 40000 or 300 },
    }) do
      local inputs, outputs, pixels = table.unpack(case)
      it(("is exact from %d to %d channels in %s"):format(inputs, outputs, class), function()
        torch.manualSeed(1)
        local operands = {
          whole(3, inputs, 1, pixels),
          whole(3, outputs, 1, pixels),
          whole(outputs, inputs, 1, 1),
          whole(outputs),
        }
        local expected = bothWays("torch.DoubleTensor", table.unpack(operands))
        for i, actual in ipairs(bothWays(class, table.unpack(operands))) do
          assert.all_close(expected[i], actual, 0)
        end
      end)
    end

    it("trains blocks of both kinds as separate launches do, in " .. class, function()
      torch.manualSeed(2)
      local function normed(to, inputs, outputs, side, stride, groups)
        local pad = side // 2
        to:add(
          cudnn
            .SpatialConvolution(inputs, outputs, side, side, stride, stride, pad, pad, groups)
            :noBias()
        )
        return to:add(nn.SpatialBatchNormalization(outputs))
      end
      local model = normed(nn.Sequential(), 8, 48, 3, 1):add(nn.ReLU())
      for block, side in ipairs({ 3, 3, 7 }) do
        local stride = block == 1 and 2 or 1
        local body = normed(nn.Sequential(), 48, 16, 1, 1):add(nn.ReLU6(true))
        normed(normed(body, 16, 16, side, stride, 16):add(nn.ReLU()), 16, 48, 1, 1)
        local skip = block == 1 and normed(nn.Sequential(), 48, 48, 1, 2) or nn.Identity()
        model:add(nn.ConcatTable():add(body):add(skip)):add(nn.CAddTable()):add(nn.ReLU())
      end
      local x, dy = torch.randn(5, 8, 21, 18):type(class), torch.randn(5, 48, 11, 9):type(class)
      local function trained(fusion)
        local own = model:clone():type(class)
        local _, gradients = own:getParameters()
        gt.setFusion(fusion)
        local counts = counted(function()
          for _ = 1, 3 do -- the last is replayed
            gradients:zero()
            own:forward(x)
            own:backward(x, dy)
          end
        end)
        return { own.output, own.gradInput, gradients }, counts.bytes
      end
      finally(function()
        gt.setFusion(true)
      end)
      local expected, apart = trained(false)
      local actual, together = trained(true)
      assert.is_true(together < 0.7 * apart)
      for i = 1, 3 do -- a last bit that differs may turn a ReLU, and with it a whole gradient
        local gap = distance(expected[i], actual[i])
        assert(
          gap < (class:find("BFloat") and 0.15 or 0.05),
          ("result %d is off by %g"):format(i, gap)
        )
      end
    end)
  end
end)
