local paths = require("paths")
local scratch = require("spec.lua.scratch")
local shell = require("spec.embed.shell")
local support = require("spec.support")

describe("a package's own CUDA kernels", function()
  local environment = ('eval "$(%s env)"'):format(support.quote(_G.GTRUN))
  if not support.onGpu or shell.must('%s; printf %%s "$CUDA_BIN_PATH"', environment) == "" then
    return pending("on a GPU, with nvcc")
  end
  local folder, cpath = scratch.directory(), package.cpath

  setup(function()
    local build = "cmake -S spec/rocks/sample -B $GTRUN_ROCKS/build -DWITH_CUDA=ON"
      .. " && make -C $GTRUN_ROCKS/build install"
    shell.must("export GTRUN_ROCKS=%s; %s; %s", folder, environment, build)
    package.cpath = folder .. "/lib/lua/5.4/?.so;" .. cpath
    require("cunn")
    require("libcusample")
    dofile("spec/rocks/sample/init.lua")
  end)

  teardown(function()
    package.cpath = cpath
    paths.rmall(folder, "yes")
  end)

  it("keep their order with the queue, on any stream", function()
    local x, layer = torch.CudaTensor(300, 200), nn.Shift(3, 2e6):cuda()
    local busy = torch.CudaTensor(2048, 2048):fill(0)
    for step = 1, 6 do
      cutorch.reserveStreams(1)
      cutorch.setStream(step // 4)
      x:fill(step):add((busy * busy):narrow(1, 1, 300):narrow(2, 1, 200))
      local y = layer:forward(step % 2 == 0 and x or x:t()) * 2
      x:zero()
      assert.same({ 2 * step + 6, 2 * step + 6 }, { y:min(), y:max() })
    end
    cutorch.setStream(0)
  end)

  it("apply a functor to tensors of any shape, stride and type", function()
    local x = torch.range(1, 24):view(2, 3, 4):cuda():transpose(1, 3)
    local by, out = torch.range(1, 6):cudaLong():view(1, 6):expand(4, 6), x.new(24, 2):zero()
    x.nn.scale(out:select(2, 2), x, by)
    assert.all_close(x:reshape(24):cmul(by:cuda():reshape(24)), out:select(2, 2), 0)
    assert.equal(0, out:select(2, 1):max())
    assert.error_matches(function()
      x.nn.scale(out, x, by)
    end, "differ in their numbers of elements")
    assert.error_matches(function()
      x.nn.scale(x.new(1):expand(24), x, by)
    end, "overlap in memory")
  end)

  it("index a THCDeviceTensor", function()
    local x, out = torch.range(1, 12):view(2, 6):cuda():t(), torch.CudaTensor(2, 3, 2)
    x.nn.mirror(out, x)
    assert.all_close(x:index(2, torch.LongTensor({ 2, 1 })), out:view(6, 2), 0)
    assert.error_matches(function()
      x.nn.mirror(out:transpose(1, 2), x)
    end, "dimensions 1 to 2 are not contiguous")
    assert.error_matches(function()
      x.nn.mirror(x, x)
    end, "expected 3 dimensions, got 2")
  end)

  it("have cuBLAS without naming it", function()
    local y = torch.CudaTensor(2)
    y.nn.product(y, torch.range(1, 6):view(2, 3):cuda(), torch.CudaTensor({ 1, 0, 2 }))
    assert.all_close({ 7, 16 }, y)
  end)

  it("see row-major memory, in a model that is still replayed", function()
    local function model(middle)
      torch.manualSeed(1)
      local net = nn.Sequential():add(nn.SpatialConvolution(8, 16, 3, 3)):add(nn.ReLU(true))
      return net:add(middle):add(nn.SpatialConvolution(16, 8, 3, 3)):add(nn.ReLU(true)):cuda()
    end
    local foreign, stock = model(nn.Shift(3)), model(nn.AddConstant(3))
    local x = torch.CudaTensor(4, 8, 12, 12)
    for _ = 1, 5 do
      assert.all_close(stock:forward(x:normal()), foreign:forward(x), 2e-3)
    end
    local counts = require("spec.support.counted")(function()
      for _ = 1, 5 do
        foreign:forward(x):sum()
      end
    end)
    assert.is_true(counts.replayedSegments > 0)
  end)
end)
