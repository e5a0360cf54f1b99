-- What the plan and liveness gain, in launches, bytes moved and bytes held.

local core = require("gtrun.core")
local counted = require("spec.support.counted")
local gt = require("gt")
local refuses = require("spec.support.refuses")
local support = require("spec.support")
require("cudnn").benchmark = false
require("nngraph")

local function held()
  collectgarbage()
  return (gt.memory())
end

local function trainer(model, input)
  local gradOutput = model:forward(input):clone()
  return function()
    model:forward(input)
    gradOutput:sum() -- as a criterion does, the host waits between the passes
    model:backward(input, gradOutput)
  end
end

-- The counts of a step, once the first few have settled what is stored.
local function steady(model, input)
  local step = trainer(model, input)
  for _ = 1, 3 do
    step()
  end
  return counted(step)
end

local function resnet(inPlace)
  local function normed(to, inputs, outputs, side)
    to:add(
      nn.SpatialConvolution(inputs, outputs, side, side, 1, 1, side // 2, side // 2):noBias()
    )
    return to:add(nn.SpatialBatchNormalization(outputs))
  end
  local model = normed(nn.Sequential(), 8, 16, 1):add(nn.ReLU(inPlace))
  for block = 1, 3 do
    local body = normed(nn.Sequential(), 16, 8, 1):add(nn.ReLU(inPlace))
    normed(normed(body, 8, 8, 3):add(nn.ReLU(inPlace)), 8, 16, 1)
    local skip = block == 1 and normed(nn.Sequential(), 16, 16, 1) or nn.Identity()
    model:add(nn.ConcatTable():add(body):add(skip)):add(nn.CAddTable(inPlace)):add(nn.ReLU(inPlace))
  end
  return normed(model, 16, 8, 1):cuda(), torch.randn(4, 8, 16, 16):cuda()
end

describe("the plan", function()
  local large = core.large()
  setup(function()
    core.large(4096)
  end)
  teardown(function()
    core.large(large)
  end)

  it("runs layer norm, written from tensor functions, as one launch", function()
    local x, gain, shift, y =
      torch.randn(96, 64):cuda(), torch.randn(1, 64):cuda(), torch.randn(1, 64):cuda()
    local added = counted(function()
      local centred = x - x:mean(2):expandAs(x)
      local scale = torch.cmul(centred, centred):mean(2):add(1e-5):rsqrt()
      y = torch.cmul(centred, scale:expandAs(x)):cmul(gain:expandAs(x)):add(shift:expandAs(x))
    end)
    assert.equal(1, added.launches)
    local layer = gt.nn.LayerNorm(64):cuda()
    layer.weight:copy(gain)
    layer.bias:copy(shift)
    assert.all_close(layer:forward(x), y, 1e-5)
  end)

  it("runs softmax, written from tensor functions, as one launch", function()
    local x, y = torch.randn(96, 50):cuda()
    local added = counted(function()
      local raised = torch.exp(x - x:max(2):expandAs(x))
      y = torch.cdiv(raised, raised:sum(2):expandAs(x))
    end)
    assert.equal(1, added.launches)
    assert.equal(2 * 96 * 50 * 4, added.bytes - 96 * (4 + 8 + 4)) -- and the rows' three results
    assert.all_close(nn.SoftMax():cuda():forward(x), y, 1e-6)
  end)

  for _, name in ipairs({ "SoftMax", "LogSoftMax" }) do
    it("runs nn." .. name .. " in one launch with its neighbours, in each direction", function()
      for _, size in ipairs({ { 96, 50 }, { 9, 256 }, { 3, 5001 }, { 700, 3 } }) do
        local model = nn.Sequential():add(nn.MulConstant(30)):add(nn[name]())
        local x, dy = torch.randn(table.unpack(size)), torch.randn(table.unpack(size))
        x[1][2] = -math.huge
        local y, dx = model:forward(x):clone(), model:backward(x, dy):clone()
        model, x, dy = model:cudaDouble(), x:cudaDouble(), dy:cudaDouble()
        assert.equal(
          1,
          counted(function()
            model:forward(x)
          end).launches
        )
        assert.equal(
          1,
          counted(function()
            model:backward(x, dy)
          end).launches
        )
        assert.all_close(y:exp(), model.output:double():exp(), 1e-12)
        assert.all_close(dx, model.gradInput, 1e-10)
      end
    end)
  end

  it("joins tasks that depend on each other, whatever lies between them", function()
    local a, b, m =
      torch.randn(64, 64):cuda(), torch.randn(64, 64):cuda(), torch.randn(64, 64):cuda()
    local added = counted(function()
      local first = torch.tanh(a)
      for _ = 1, 15 do
        m = m * b
      end
      first:cmul(torch.sigmoid(b), first:clone())
    end)
    assert.equal(15 + 1, added.launches)
  end)

  for name, activation in pairs({ GELU = gt.nn.GELU("tanh"), ReLU = nn.ReLU() }) do
    it(
      "launches no more for stock layers around a " .. name .. " than for gt.nn.FeedForward",
      function()
        local x = torch.randn(128, 64):cudaHalf()
        local stock =
          nn.Sequential():add(nn.Linear(64, 256)):add(activation:clone()):add(nn.Linear(256, 64))
        local block = gt.nn.FeedForward(64, 256, { activation = activation })
        assert.is_true(steady(stock:cudaHalf(), x).launches <= steady(block:cudaHalf(), x).launches)
      end
    )
  end

  it(
    "moves no more bytes in a ResNet with default ReLUs and adds than in one that works in place",
    function()
      local default, inPlace = steady(resnet(false)).bytes, steady(resnet(true)).bytes
      assert(default <= inPlace, default .. " > " .. inPlace)
    end
  )

  it("runs the pass before a 1x1 convolution in its kernel, though the result is stored", function()
    local conv = nn.SpatialConvolution(32, 8, 1, 1):noBias():cuda()
    local x = nn.SpatialConvolution(8, 32, 1, 1):cuda():forward(torch.randn(4, 8, 16, 16):cuda())
    gt.setPrecision("default")
    finally(function()
      gt.setPrecision("float")
    end)
    local y = x:clone():normal()
    conv:forward(x:add(y))
    gt.flush()
    local expected = y:float():add(x:float()) -- after this look, it is no longer left as a recipe
    local added = counted(function()
      conv:forward(x:add(y))
    end)
    assert.equal(1, added.launches)
    assert.equal(3 * 4 * x:nElement() + 4 * (conv.output:nElement() + 32 * 8), added.bytes)
    assert.all_close(expected, x, 1e-5)
  end)

  for _, class in ipairs({ "torch.CudaTensor", "torch.CudaHalfTensor" }) do
    for _, inPlace in ipairs({ true, false }) do
      local name = (inPlace and "in place, in " or "in ") .. class
      it("masks the gradient of a rectified sum by its signs, " .. name, function()
        local a, b, dy = table.unpack(torch.Tensor(3, 8192):random(-2, 2):type(class):split(1))
        a[1]:sub(1, 4):copy(torch.Tensor({ 0 / 0, math.huge, -math.huge, -0.0 }))
        local relu, sum = nn.ReLU(inPlace):type(class), a.new()
        local function check(input)
          local gradOutput = dy:clone()
          local added = counted(function()
            relu:backward(input, gradOutput)
          end)
          assert.all_close(dy:float():maskedFill(input:float():le(0), 0), relu.gradInput, 0)
          return added.bytes / (dy:nElement() * dy:elementSize())
        end
        relu:forward(sum:add(a, b))
        assert.equal(2 + 1 / 16, check(sum))
        relu:forward(sum:add(a, b))
        sum[1]:sub(100, 200):fill(1)
        assert.is_true(check(sum) >= 3)
        relu:forward(sum:add(a, b))
        sum:copy(b:float())
        assert.equal(3, check(sum))
      end)
    end
  end

  it("writes a gradient over the rectified sum that masks it", function()
    local a, b, dy = table.unpack(torch.Tensor(3, 8192):random(-2, 2):cuda():split(1))
    for _ = 1, 3 do
      local sum = torch.add(a, b)
      local waiting = torch.mul(core.nn.relu(sum, sum), 2) -- a recipe, so the sum's block is replaced
      gt.flush()
      core.nn.threshold_grad(sum, dy, sum, 0)
      assert.all_close(dy:float():maskedFill((a + b):float():le(0), 0), sum, 0)
      assert.all_close((a + b):clamp(0, 4):mul(2), waiting, 0)
    end
  end)

  it("holds the same memory on each turn of a loop with passing tensors", function()
    local model =
      nn.Sequential():add(nn.SpatialConvolution(3, 64, 4, 4, 2, 2, 1, 1)):add(nn.ReLU(true))
    model:add(nn.SpatialFullConvolution(64, 3, 4, 4, 2, 2, 1, 1)):add(nn.Tanh()):cuda()
    local x, criterion = torch.randn(2, 3, 32, 32):cuda(), nn.AbsCriterion():cuda()
    local function turns(count)
      for _ = 1, count do
        criterion:forward(model:forward(x), x)
        model:backward(x, criterion:backward(model.output, x))
      end
    end
    gt.setPrecision("default") -- under which these layers unfold their images
    finally(function()
      gt.setPrecision("float")
    end)
    turns(10)
    local before = held()
    turns(10)
    assert.equal(before, held())
  end)

  it("stores a value from then on, once a script has asked for it", function()
    local x, passing, y = torch.randn(8192):cuda(), torch.CudaTensor(), torch.CudaTensor()
    local function step()
      y:tanh(passing:mul(x, 2))
    end
    assert.equal(2 * 8192 * 4, counted(step).bytes)
    local expected = x:float():mul(2)
    x:zero():add(1) -- the recipe's input changes
    assert.all_close(expected, passing, 0)
    assert.equal(3 * 8192 * 4, counted(step).bytes)
  end)

  it("keeps NaN through a ReLU that a product takes", function()
    local model, x =
      nn.Sequential():add(nn.Linear(64, 64)):add(nn.ReLU(true)):cudaHalf(), torch.ones(32, 64)
    x[1][1] = 0 / 0
    local y = model:forward(x:cudaHalf())
    assert.is_true(y[1][1] ~= y[1][1] and y[2][1] == y[2][1])
  end)

  describe("and liveness", function()
    local function peak(model, input)
      local before, step = held(), trainer(model, input)
      step()
      step()
      gt.memory(nil, true)
      step()
      return select(2, gt.memory()) - before
    end

    it("hold no memory for the gradients of a model that only runs forward", function()
      local before, model = held(), nn.Sequential():add(nn.Linear(512, 512)):cuda()
      model:forward(torch.ones(512):cuda()):sum()
      assert.is_true(held() - before < 1.1 * 512 * 512 * 4)
      model:getParameters()
      assert.is_true(held() - before < 1.1 * 512 * 512 * 4)
      assert.equal(0, model:get(1).gradWeight:norm())
    end)

    it(
      "hold much the same memory under gt.shareBuffers, with or without working in place",
      function()
        local model, input = resnet(false)
        local default = peak(gt.shareBuffers(model), input)
        assert.is_true(support.onGpu or default < 0.7 * peak(resnet(false))) -- a GPU adds workspaces
        model, input = resnet(true)
        assert.is_true(support.onGpu or default <= 1.15 * peak(gt.shareBuffers(model), input))
      end
    )

    it("hold no more for a transposed convolution's output than its size", function()
      local layer = nn.SpatialFullConvolution(64, 2, 2, 2, 2, 2):cuda()
      local output = layer:forward(torch.ones(2, 64, 4, 4):cuda())
      assert.equal(output:nElement(), output:storage():size())
    end)

    it("take back a spent gradient only when an allocation would fail, and say so", function()
      local model, input = resnet(false)
      trainer(model, input)()
      local inner, before = model:get(2).gradInput, held()
      assert.is_true(model:get(4).gradInput:norm() > 0)
      assert.is_false(pcall(torch.CudaByteTensor, 1 << 46))
      assert.is_true(held() < before)
      refuses("taken back, because memory ran short", inner.norm, inner)
      assert.is_true(model.gradInput:norm() > 0 and model:get(4).gradInput:norm() > 0)
      assert.equal(0, torch.deserialize(torch.serialize(model)):get(2).gradInput:nElement())
      trainer(model, input)()
      assert.is_true(inner:norm() > 0)
    end)

    it("let go of what recipes hold for tensors that are gone", function()
      local before = held()
      for _ = 1, 20 do
        local x = torch.randn(8192):cuda()
        torch.tanh(x * 2):sum()
      end
      assert.is_true(held() - before <= (support.onGpu and 1 << 20 or 0))
    end)
  end)
end)
