local core = require("gtrun.core")
local counted = require("spec.support.counted")
local module = require("spec.th")
local support = require("spec.support")
require("cunn")

local function floats(...)
  return torch.FloatTensor(...)
end

local function failure(...)
  local ok, problem = pcall(...)
  assert.is_false(ok)
  return problem
end

describe("a module written on TH and luaT", function()
  local x = floats({ { 1, 5, 2 }, { 6, 3, 4 } })

  it("reads a view's fields from its struct", function()
    local dims, size, stride, capacity, first, sizes = module.fields(x:t():narrow(1, 2, 2))
    assert.same(
      { 2, 2, 1, 6, 5, { 2, 2 } },
      { dims, size, stride, capacity, first, sizes:totable() }
    )
  end)

  it("resizes a result, and walks any strides", function()
    local cube = torch.randn(4, 3, 5):float()
    local out = floats()
    for _, input in ipairs({ cube, cube:permute(3, 1, 2), cube[{ {}, { 2 }, { 2, 4 } }], floats() }) do
      module.twice(out, input)
      assert.all_close(input:dim() > 0 and input * 2 or input, out)
    end
    assert.all_close(cube:cumsum(2), module.running(cube, 2.5), 1e-6)
    assert.all_close(x:t():cumsum(1), module.running(x:t(), 1))
  end)

  it("takes a run of elements at a time, or stops early", function()
    local cube = torch.range(1, 24):float():view(2, 3, 4)
    assert.same({ 1, 300, 3 }, { module.runs(cube, 3) })
    assert.same({ 6, 138, 4 }, { module.runs(cube:narrow(3, 1, 2), 6) })
    assert.same({ 8, 300, 24 }, { module.runs(cube:transpose(2, 3), 99) })
    assert.same({ 0, 0, 0 }, { module.runs(floats(), 1) })
  end)

  it("has a plain metatable of C's found by name", function()
    assert.equal(getmetatable(io.stdout), torch.getmetatable("FILE*"))
    assert.is_nil(torch.getmetatable("_LOADED"))
  end)

  it("grows a storage that other tensors share", function()
    local storage = torch.FloatStorage(1)
    module.twice(floats(storage), x)
    assert.same({ 2, 10, 4, 12, 6, 8 }, storage:totable())
  end)

  it("has torch's maths, with indices from 0", function()
    local product, sums, places, dot = module.maths(x, x:t())
    assert.all_close(x * x:t(), product)
    assert.all_close({ { 8 }, { 13 } }, sums)
    assert.all_close({ { 1 }, { 0 } }, places)
    assert.equal(91, dot)
    local y = floats(2, 2):zero()
    module.blas(y:select(2, 1), x, x[1])
    assert.all_close({ { 30, 0 }, { 29, 0 } }, y)
  end)

  it("makes views and does maths on OpenMP's threads", function()
    local rows = floats(40, 3):zero()
    module.parallel(rows)
    assert.all_close(torch.range(1, 40):view(40, 1):expand(40, 3), rows)
  end)

  it("hands Lua memory of its own", function()
    assert.same({ 1, 2, 3 }, module.given(3):totable())
  end)

  it("draws from a generator", function()
    local ours, theirs = torch.Generator(), torch.Generator()
    torch.manualSeed(ours, 7)
    torch.manualSeed(theirs, 7)
    assert.equal(torch.uniform(ours, 0, 1), module.draw(theirs))
    torch.manualSeed(ours, 8)
    torch.manualSeed(8)
    assert.equal(torch.uniform(ours, 0, 1), module.draw(torch._gen))
  end)

  it("shares a tensor's shape with the Lua that it calls", function()
    local t, seen = floats(2), nil
    local size = module.callback(t, function()
      seen = t:size(1)
      t:resize(9)
    end)
    assert.same({ 5, 9, 9 }, { seen, size, t:size(1) })
  end)

  it("may keep a tensor between calls, and a buffer across an error", function()
    local t = floats({ 1, 2 })
    assert.matches("as asked", failure(module.remembered, t, true))
    assert.equal(3, module.remembered(nil))
    t:resize(1000):fill(2)
    assert.equal(2000, module.remembered(nil))
  end)

  it("defines classes, whose objects the collector frees", function()
    local counter = module.Counter()
    module.Counter()
    counter:next()
    collectgarbage()
    assert.same({ "spec.Counter", 2, 1 }, { torch.type(counter), counter:next() })
  end)

  it("raises at the script's line, with the function's name", function()
    local problem = failure(function()
      module.twice(floats(), torch.DoubleTensor())
    end)
    assert.matches(
      "th_spec.lua:%d+: bad argument #2 to 'twice' %(torch.FloatTensor expected, got torch.Double",
      problem
    )
    assert.matches("dimension 3 is out of range", failure(module.running, x, 3))
    assert.matches("addmm", failure(module.maths, x, x))
  end)

  it("holds no memory after its calls, even those that fail", function()
    local storages = setmetatable({}, { __mode = "k" })
    local function heap()
      collectgarbage()
      collectgarbage()
      return collectgarbage("count")
    end
    local before
    for round = 1, 2400 do
      local t = floats(3)
      storages[t:storage()] = true
      assert.matches("7 dimensions expected", failure(module.careless, t, 1000))
      before = round == 1200 and heap() or before
    end
    local kept = floats(3)
    storages[kept:storage()] = true
    module.fields(kept)
    kept:set()
    assert.is_true(heap() < before + 40)
    assert.is_nil(next(storages))
  end)
end)

describe("a module written on THC", function()
  local function convolved()
    local layer = nn.SpatialConvolution(8, 8, 1, 1):cuda()
    return layer, torch.randn(2, 8, 3, 3):cuda()
  end

  it("works on Cuda tensors of any strides", function()
    local x, out = torch.randn(3, 4):cuda():t(), torch.CudaTensor()
    assert.equal(x[1][1], module.cuda(out, x))
    assert.all_close(x + 1, out)
  end)

  it("only borrows them, so their later ops are still fused", function()
    local x, out = torch.ones(64):cuda(), torch.CudaTensor()
    local function chain()
      x:add(1):mul(2):add(out)
    end
    module.cuda(out, x)
    assert.equal(1, counted(chain).launches)
  end)

  it("works as a layer of a model that shares its buffers", function()
    local layer = nn.Module()
    function layer:updateOutput(input)
      module.cuda(self.output, input)
      return self.output
    end
    function layer:updateGradInput(_, gradOutput)
      module.cuda(self.gradInput, gradOutput)
      return self.gradInput
    end
    local net = nn.Sequential():add(nn.MulConstant(2)):add(nn.MulConstant(3)):add(layer)
    net:add(nn.MulConstant(4)):cuda()
    require("gt").shareBuffers(net)
    local x = torch.ones(300, 300):cuda()
    for _ = 1, 3 do
      assert.equal(28, net:forward(x):max())
      assert.equal(30, net:backward(x, x):min())
    end
  end)

  if not support.onGpu then
    it("sees queued work done, and row-major", function()
      local layer, input = convolved()
      local expected = layer:forward(input):float()[{ 1, 1, 1, 2 }]
      local conversions = core.counts().conversions
      assert.equal(expected, module.second(layer:forward(input)))
      assert.is_true(core.counts().conversions > conversions)
      assert.equal(0, module.second(input:zero()))
    end)
  end
end)
