-- A new model's kernels and plans are made on several threads, and the profiler lists that apart.
local support = require("spec.support")

describe("with an empty disk cache", function()
  if not support.onGpu then
    pending("the first step on a GPU")
    return
  end

  local function runCold(code)
    local cache = os.tmpname()
    os.remove(cache)
    local output = support.gtrun("-l cunn -e " .. support.quote(code), "XDG_CACHE_HOME=" .. cache)
    require("pl.dir").rmtree(cache)
    return output
  end

  it("segments that wait for their kernels keep the memory that the script has dropped", function()
    local code = [[
      require("gt").setPrecision("float")
      local function run(x, w)
        local total = x:clone():zero()
        for i = 1, 150 do
          local y = torch.mm(x * (1 / i), w):tanh()
          total:add(y:cumsum(1):csub(y:max(1):expandAs(y)))
          y = nil
          collectgarbage("step", 1 << 12)
        end
        return total
      end
      local x, w = torch.randn(2048, 160), torch.randn(160, 160) / 16
      local expected = run(x, w)
      print((run(x:cuda(), w:cuda()):double() - expected):abs():max() < 0.01)
    ]]
    assert.equal("true\n", runCold(code))
  end)

  -- The timed steps work in place, and add to running statistics and to gradients.
  it("timing our convolutions against the library's leaves no trace", function()
    local code = [[
      require("cudnn")
      local function normed(to, inputs, outputs, side, groups)
        local pad = side // 2
        to:add(cudnn.SpatialConvolution(inputs, outputs, side, side, 1, 1, pad, pad, groups):noBias())
        return to:add(nn.SpatialBatchNormalization(outputs))
      end
      torch.manualSeed(1)
      local model = normed(nn.Sequential(), 16, 128, 1)
      local body = normed(nn.Sequential(), 128, 32, 1):add(nn.Tanh())
      normed(normed(body, 32, 32, 7, 32):add(nn.Tanh()), 32, 128, 1)
      model:add(nn.ConcatTable():add(body):add(nn.Identity())):add(nn.CAddTable(true))
      normed(model:add(nn.ReLU(true)), 128, 64, 1)
      model:add(nn.SpatialConvolution(64, 16, 4, 4, 2, 2, 1, 1))
      local x, dy = torch.randn(16, 16, 80, 64):cuda(), torch.randn(16, 16, 40, 32):cuda()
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
        local verdicts = io.popen('grep -ral "contest [0-9a-f]* [012] " "$XDG_CACHE_HOME"'):read("a")
        print(verdicts ~= "")
        return results
      end
      local expected = trained(false)
      for i, actual in ipairs(trained(true)) do
        local gap = expected[i]:dist(actual) / expected[i]:norm()
        assert(gap < (i > 3 and 2e-3 or 0.05), ("result %d is off by %g"):format(i, gap))
      end
    ]]
    assert.equal("false\ntrue\n", runCold(code))
  end)

  it("the first step is right, and no row of its profile includes compiling or tuning", function()
    local code = [[
      local gt = require("gt")
      local model = nn.Sequential()
      for _, width in ipairs({ 24, 32, 40 }) do
        model:add(nn.SpatialConvolution(width - 8, width, 3, 3)):add(nn.Tanh())
        model:add(nn.SpatialMaxPooling(2, 2))
      end
      local x = torch.randn(16, 16, 46, 46)
      local expected = model:forward(x):clone()
      model, x = model:cuda(), x:cuda()
      gt.profile.start({ output = false })
      model:backward(x, model:forward(x))
      local summary = gt.profile.stop()
      print((model.output:double() - expected):abs():max() < 0.01)
      print(summary.compiling > 0, summary.tuning > 0)
      print(summary.cuda.seconds < (summary.compiling + summary.tuning) / 4)
    ]]
    assert.equal("true\ntrue\ttrue\ntrue\n", runCold(code))
  end)
end)
