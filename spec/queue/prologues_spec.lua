-- 1x1 convolutions that run the pass before them, and store its result too.

local convolutions = require("spec.queue.convolutions")
local core = require("gtrun.core")
local counted = require("spec.support.counted")
local gt = require("gt")
local support = require("spec.support")
require("cudnn").benchmark = false

local K = core.nn
local ONE_BY_ONE, whole = convolutions.ONE_BY_ONE, convolutions.whole

-- A convolution's result is held as the next one wants it.
local function channelsLast(images)
  local count = images:size(2)
  local same = images.new(count, count, 1, 1):copy(torch.eye(count))
  return K.conv(images.new(), images, same, nil, table.unpack(ONE_BY_ONE))
end

-- Each direction reads a tensor that is computed just before, in place, and is wanted afterwards.
local function bothWays(class, a, b, filters, turned)
  a, b = channelsLast(a:type(class)), channelsLast(b:type(class))
  for _, tensor in ipairs({ a, b }) do -- once a recipe has been wanted, the next result is stored
    tensor:mul(1):sum()
    tensor:sum()
  end
  filters, turned = filters:type(class), turned:type(class)
  local out, back = a.new(), a.new()
  gt.flush()
  local launches = counted(function()
    K.conv(out, a:add(b):clamp(-1, 1), filters, nil, table.unpack(ONE_BY_ONE))
  end).launches
  K.conv_grad_input(back, out, b:cmul(a), turned, table.unpack(ONE_BY_ONE)):fmod(7):add(out)
  return { out, back, a:clone(), b:clone() }, launches
end

describe("a 1x1 convolution with a prologue", function()
  setup(convolutions.fuseSmallOnes)
  teardown(convolutions.restore)

  -- Odd and even counts of vectors, ragged tiles, deep sources, and several rounds.
  for _, case in ipairs({
    { "Half", 8, 8, 9 },
    { "BFloat16", 24, 16, 135 },
    { "", 36, 24, 77 },
    { "Half", 144, 24, 77 },
    { "", 128, 64, 101 },
    { "BFloat16", 256, 128, 50 },
    { "Half", 40, 8, support.onGpu and 40000 or 300 },
  }) do
    local class, wide, narrow, pixels = "torch.Cuda" .. case[1] .. "Tensor", table.unpack(case, 2)
    it(("is exact from %d to %d channels in %s"):format(wide, narrow, class), function()
      torch.manualSeed(1)
      local operands = {
        whole(3, wide, 1, pixels),
        whole(3, wide, 1, pixels),
        whole(narrow, wide, 1, 1),
        whole(wide, narrow, 1, 1),
      }
      local expected = bothWays("torch.DoubleTensor", table.unpack(operands))
      local results, launches = bothWays(class, table.unpack(operands))
      for i, actual in ipairs(results) do
        assert.all_close(expected[i], actual, 0)
      end
      local old = support.onGpu and cutorch.getDeviceProperties().major < 8
      assert.equal(old and 2 or 1, launches)
    end)
  end
end)
