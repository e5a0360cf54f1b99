-- Our convolution kernels are timed against the library's when a shape is first met. Whichever wins,
-- the timing must leave no trace, though the steps work in place and add to running sums.

local gt = require("gt")
local support = require("spec.support")
require("cudnn")

describe("a convolution that is timed at its first use", function()
  if not support.onGpu then
    pending("on a GPU")
    return
  end

  -- A size that no earlier run has left a verdict for.
  local side = 56 + os.time() % 32 * 2

  local function normed(to, inputs, outputs, window, groups)
    local pad = window // 2
    to:add(
      cudnn.SpatialConvolution(inputs, outputs, window, window, 1, 1, pad, pad, groups):noBias()
    )
    return to:add(nn.SpatialBatchNormalization(outputs))
  end

  it("gives what an untimed one does", function()
    torch.manualSeed(1)
    local model = normed(nn.Sequential(), 16, 128, 1)
    local body = normed(nn.Sequential(), 128, 32, 1):add(nn.Tanh())
    normed(normed(body, 32, 32, 7, 32):add(nn.Tanh()), 32, 128, 1)
    model:add(nn.ConcatTable():add(body):add(nn.Identity())):add(nn.CAddTable(true))
    normed(model:add(nn.ReLU(true)), 128, 64, 1)
    model:add(nn.SpatialConvolution(64, 16, 4, 4, 2, 2, 1, 1))
    local x, dy = torch.randn(16, 16, side, 64):cuda(), torch.randn(16, 16, side // 2, 32):cuda()
    local function trained(timed)
      cudnn.benchmark = timed
      local own = model:clone():cuda()
      local _, gradients = own:getParameters()
      gradients:zero()
      for _ = 1, 4 do
        own:forward(x)
        own:backward(x, dy)
      end
      local results = { own.output, own.gradInput, gradients }
      for _, norm in ipairs(own:findModules("nn.SpatialBatchNormalization")) do
        results[#results + 1] = norm.running_var
      end
      return results
    end
    gt.setPrecision("default")
    finally(function()
      gt.setPrecision("float")
    end)
    local expected = trained(false)
    for i, actual in ipairs(trained(true)) do
      local gap = expected[i]:dist(actual) / expected[i]:norm()
      assert(gap < (i > 3 and 2e-3 or 0.05), ("result %d is off by %g"):format(i, gap))
    end
  end)
end)
