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
