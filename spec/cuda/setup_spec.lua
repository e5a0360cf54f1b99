-- A new model's kernels and plans are made on several threads, and the profiler lists that apart.
local support = require("spec.support")

describe("with an empty disk cache", function()
  if not support.onGpu then
    pending("the first step on a GPU")
    return
  end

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
    local cache = os.tmpname()
    os.remove(cache)
    local output = support.gtrun("-l cunn -e " .. support.quote(code), "XDG_CACHE_HOME=" .. cache)
    require("pl.dir").rmtree(cache)
    assert.equal("true\ntrue\ttrue\ntrue\n", output)
  end)
end)
