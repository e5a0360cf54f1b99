-- NVRTC needs no GPU: ops run on a host-backed device, and the kernels that a GPU would launch for
-- them are compiled on the side.
local cards = require("spec.cards")
local core = require("gtrun.core")
local support = require("spec.support")

local K = core.nn
local built, libraries = pcall(core.cuda.libraries)

local function image(class, ...)
  return torch.rand(...):type(class)
end

local function convolve(class, channels, filters)
  local x, w = image(class, 2, channels, 6, 6), image(class, filters, channels, 3, 3)
  local y, window = x.new(), { 3, 3, 1, 1, 1, 1, 1, 1, 1 }
  K.conv(y, x, w, image(class, filters), table.unpack(window))
  K.relu(y, y)
  K.conv_grad_input(x.new(), x, y, w, table.unpack(window))
  K.conv_grad_weight(w:clone(), x, y, image(class, filters), 1, table.unpack(window))
  return y
end

-- Between them, these reach every kernel.
local WORK = {
  convolution = function(class)
    convolve(class, 1, 8)
    convolve(class, 3, 64)
    convolve(class, 4, 8):view(2, -1):sum(2)
    image(class, 2, 2048, 64):norm(2, 2)
  end,
  ["rows with their reductions"] = function(class)
    local x, gain = image(class, 32, 64), image(class, 1, 64)
    local centred = x - x:max(2):expandAs(x)
    local scaled = torch.cdiv(centred, centred:norm(2, 2):expandAs(x)):cmul(gain:expandAs(x))
    local columns = scaled:sum(1)
    core.flush()
    return torch.cmul(x, scaled):sum(2), columns, torch.exp(gain):sum()
  end,
  ["depthwise convolution between normalisations"] = function(class)
    local large, x = core.large(64), image(class, 2, 8, 6, 6)
    local model = nn.Sequential():add(nn.SpatialBatchNormalization(8)):add(nn.ReLU6(true))
    model:add(require("cudnn").SpatialConvolution(8, 8, 3, 3, 2, 2, 1, 1, 8):noBias())
    model
      :add(nn.SpatialBatchNormalization(8))
      :add(nn.ReLU())
      :add(nn.SpatialMaxPooling(2, 2))
      :type(class)
    model:insert(nn.SpatialZeroPadding(0, 0, 0, 0):type(class), 1)
    model:backward(x, model:forward(x))
    core.large(large)
  end,
  ["depthwise convolution of sequences"] = function(class)
    local x, layer = image(class, 2, 9, 8), nn.TemporalRowConvolution(8, 5):type(class)
    layer:backward(x, layer:forward(x))
  end,
  ["pooling and batch norm"] = function(class)
    local x, table32 = image(class, 2, 8, 6, 6), torch.CudaTensor()
    local y, z, dz, choice = x.new(), x.new(), x.new(), torch.CudaByteTensor()
    K.pool(y, choice, x, 3, 3, 2, 2, 1, 1, 1, 1, 0)
    K.batch_norm(z, table32, y, nil, nil, nil, nil, true, 1e-5, 0.1)
    K.relu(z, z:add(y))
    K.pool(y, nil, z, 2, 2, 1, 1, 0, 0, 1, 1, 1)
    K.pool_grad(dz, z, y, nil, 2, 2, 1, 1, 0, 0, 1, 1, 1)
    K.threshold_grad(dz, dz, z, 0)
    K.batch_norm_grad(y, table32, z, dz, nil, nil, nil, true, 1)
    K.pool_grad(dz, x, y, choice, 3, 3, 2, 2, 1, 1, 1, 1, 0)
  end,
  ["resampling, group norm and volumes"] = function(class)
    local x = image(class, 1, 2, 6, 6)
    for _, layer in ipairs({
      nn.SpatialFractionalMaxPooling(2, 2, 4, 4),
      nn.SpatialAdaptiveAveragePooling(1, 1),
      nn.SpatialAdaptiveMaxPooling(3, 3),
      require("gt").nn.GroupNorm(1, 2),
    }) do
      layer:updateGradInput(x, layer:type(class):forward(x))
    end
    nn.VolumetricConvolution(1, 1, 2, 2, 2):type(class):forward(x)
  end,
  ["padding and joining"] = function(class)
    local x = image(class, 2, 8, 3, 3)
    local y = x.new()
    for mode = 0, 2 do
      K.pad(y, x, mode, 1, 1, 2, 0)
      K.pad_grad(x.new(), x, y, mode, 1, 1, 2, 0)
    end
    torch.cat(y, y, 2)
  end,
  ["losses and optimisers"] = function(class)
    local x, labels, total =
      image(class, 3, 1000), torch.CudaLongTensor({ 1, 2, 3 }), torch.CudaTensor()
    K.softmax(x.new(), x, true)
    for _, logarithm in ipairs({ true, false }) do -- inside a program
      local y = K.softmax(x.new(), x * 2, logarithm)
      K.softmax_grad(x.new(), x, y, logarithm)
    end
    K.class_loss(total, x, labels, nil, true, true, -100)
    K.class_loss_grad(x.new(), total, x, labels, nil, true, true, -100, 1)
    local wide = x:cuda()
    local master = wide ~= x and wide or nil
    K.update(
      x,
      x:clone(),
      master,
      wide:clone(),
      wide:clone(),
      nil,
      nil,
      1,
      1,
      1,
      1,
      1,
      1,
      1,
      1,
      1,
      1
    )
  end,
  ["scans, sorts and sampling"] = function(class)
    local x = image(class, 3, 3000)
    x:cumsum(2):cumprod(1):sort()
    x:gt(0.5):nonzero()
    x:cudaDouble():topk(2)
    x:view(-1):mode()
    x:view(-1, 8):sort()
    x:histc()
    x:cross(x, 1)
    torch.xcorr2(x, x)
    x:tril():renorm(2, 1, 1):multinomial(1)
  end,
  ["recurrent layers"] = function(class)
    local name = class:find("Half") and "LSTM" or class:find("BFloat") and "GRU" or "RNNTanh"
    local rnn = require("cudnn")[name](3, name == "LSTM" and 128 or 9):type(class)
    for steps = 1, 2 do
      local x = image(class, steps, 2, 3)
      rnn:updateGradInput(x, rnn:forward(x))
    end
  end,
  transformers = function(class)
    local gt = require("gt")
    local config = { vocabulary = 9, context = 4, width = 8, heads = 1, depth = 1, rotary = true }
    local model, tokens = gt.nn.GPT(config):type(class), torch.CudaLongTensor({ { 1, 2, 3 } })
    gt.setFusion(false)
    model:forward({ tokens, tokens })
    model:backward({ tokens, tokens })
    model:generate({ 1 }, { tokens = 1, temperature = 0 })
    gt.nn
      .GroupNorm(1, 2, 1e-5, false)
      :type(class)(image(class, 1, 2, 5000), image(class, 1, 2, 5000))
    gt.flush()
    gt.setFusion(true)
  end,
  attention = function(class)
    local attending, x = require("gt.nn.attending"), image(class, 1, 5, 1, 16)
    local y, options = x.new(), { dropout = 0.5, bias = image(class, 5, 5) }
    local saved = attending.forward(y, x, x, x, options)
    attending.backward(saved, x.new(), x.new(), x.new(), x, x, x, y, x)
    K.attention(y, nil, x:narrow(2, 1, 1), x, x, nil, true, 0, 1, 0)
    K.dense(y, image(class, 1, 256), image(class, 256, 256))
  end,
  ["tensor maths"] = function(class)
    local x, picks = image(class, 40, 300), torch.LongTensor({ 2, 1 })
    x:indexAdd(1, picks, x:index(1, picks)):max(2)
    x:view(-1, 2):sum(1)
    x:t():clone():normal():mul(2):tanh():norm()
    torch.mm(x, x:t())
    x:narrow(2, 2, 7):gt(0):sum()
    x:view(-1):narrow(1, 2, 9000):add(x:clone():view(-1):narrow(1, 3, 9000)):sum()
  end,
}

describe("kernels compile", function()
  if not built or support.onGpu then
    pending(built and "on a GPU the other specs run them" or "built without CUDA")
    return
  end
  require("gt").setReplay(false)
  local oldest = tonumber((libraries.minCapability:gsub("%.", "")))
  local newest = tonumber((libraries.maxCapability:gsub("%.", "")))

  local function compiled(capability, work, ...)
    cards.compile_for(capability)
    work(...)
    core.flush()
    return cards.compile_for(0)
  end

  local CARDS = {
    { oldest, "torch.CudaBFloat16Tensor" },
    { 90, "torch.CudaHalfTensor" },
    { newest, "torch.CudaTensor" },
  }
  for name, work in pairs(WORK) do
    for _, card in ipairs(CARDS) do
      it(("for %s, in %s on sm_%d"):format(name, card[2], card[1]), function()
        assert.is_true(compiled(card[1], work, card[2]) >= 4)
      end)
    end
  end

  for _, card in ipairs({ { 80, "torch.CudaBFloat16Tensor" }, { newest, "torch.CudaTensor" } }) do
    it(("for convolutions that take programs, in %s on sm_%d"):format(card[2], card[1]), function()
      local gt, large = require("gt"), core.large(64)
      local model = nn.Sequential():add(nn.SpatialConvolution(2, 24, 3, 3)):add(nn.ReLU())
      model:add(nn.SpatialConvolution(24, 24, 1, 1)):add(nn.SpatialBatchNormalization(24))
      model
        :add(nn.ConcatTable():add(nn.Tanh()):add(nn.Identity()))
        :add(nn.CAddTable())
        :add(nn.ReLU())
      model:add(nn.SpatialConvolution(24, 8, 1, 1))
      gt.setPrecision("default")
      finally(function()
        gt.setPrecision("float")
        core.large(large)
      end)
      assert.is_true(4 <= compiled(card[1], function()
        local x = image(card[2], 2, 2, 6, 6)
        model:type(card[2]):backward(x, model:forward(x))
      end))
    end)
  end

  it("as PTX for a card newer than NVRTC", function()
    assert.equal(1, compiled(newest + 30, torch.exp, torch.ones(3):cuda()))
  end)

  it("for every element-wise formula, fused in long chains", function()
    local UNARY =
      [[abs sign neg floor ceil round trunc frac cinv sqrt rsqrt exp log log1p sin cos tan
      asin acos atan sinh cosh tanh sigmoid normal uniform logNormal exponential cauchy bernoulli random]]
    local SCALAR = "add csub mul div fmod remainder pow cmax cmin lshift rshift"
    local BINARY = "add csub cmul cdiv cfmod cremainder cpow cmax cmin clshift crshift"
    for _, class in ipairs({
      "torch.CudaHalfTensor",
      "torch.CudaDoubleTensor",
      "torch.CudaIntTensor",
    }) do
      local x, y = torch.ones(5):type(class), torch.ones(5):type(class)
      local whole = class:find("Int")
      assert.is_true(1 <= compiled(90, function()
        for name in (whole and "abs sign neg floor random" or UNARY):gmatch("%w+") do
          x[name](x)
        end
        for name in (SCALAR .. (whole and " bitand bitor bitxor" or "")):gmatch("%w+") do
          x[name](x, 2)
        end
        for name in (BINARY .. (whole and " cbitand cbitor cbitxor" or " atan2")):gmatch("%w+") do
          x[name](x, y)
        end
        x:addcmul(y, y):addcdiv(y, y):clamp(0, 1):range(1, 5):maskedFill(y:eq(x), 3)
      end))
    end
  end)
end)
