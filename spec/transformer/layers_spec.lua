local harness = require("spec.nn.harness")
local layers = require("gt").nn
local reference = require("spec.transformer.reference")
local refuses = require("spec.support.refuses")

local values = harness.values

local function layer(name, module, input, formula)
  harness.layer(name, {
    layer = module,
    input = input,
    reference = function(_, fresh)
      return formula(fresh, input)
    end,
  })
end

layer("gt.nn.Linear", layers.Linear(3, 4), values(2, 2, 3), reference.linear)
layer("gt.nn.LayerNorm", layers.LayerNorm(5), values(2, 3, 5), reference.norm)
layer(
  "gt.nn.LayerNorm without parameters",
  layers.LayerNorm(5, 0.1, false),
  values(5),
  reference.norm
)
layer("gt.nn.RMSNorm", layers.RMSNorm(6), values(3, 6), reference.norm)
layer("gt.nn.GroupNorm", layers.GroupNorm(2, 4), values(2, 4, 2, 3), function(norm, x)
  local y = reference.normalise(x, 12, true, 1e-5)
  return y:cmul(norm.weight:view(1, 4, 1, 1):expandAs(y))
    :add(norm.bias:view(1, 4, 1, 1):expandAs(y))
end)
layer("gt.nn.GELU", layers.GELU("tanh"), values(2, 3), function(_, x)
  return reference.gelu(x)
end)
layer("gt.nn.SiLU", layers.SiLU(), values(2, 3), function(_, x)
  return torch.sigmoid(x):cmul(x)
end)
layer("gt.nn.PositionEmbedding", layers.PositionEmbedding(5, 2), values(2, 3, 2), function(own, x)
  return x + own.weight:narrow(1, 1, 3):repeatTensor(2, 1, 1)
end)
layer("gt.nn.Rotary", layers.Rotary(4, 100), values(2, 3, 8), function(_, x)
  return reference.rotate(x, 4, 8, 100)
end)
layer(
  "gt.nn.MultiHeadAttention",
  layers.MultiHeadAttention(4, 2),
  values(2, 3, 4) / 4,
  reference.attention
)
layer("gt.nn.FeedForward", layers.FeedForward(3, 8), values(2, 3), reference.feedForward)
layer("gt.nn.Gated", layers.Gated(), values(2, 3, 4), function(_, x)
  return reference.swiglu(x)
end)

describe("gt.nn.PositionEmbedding", function()
  it("keeps its gradient from an in-place layer before it", function()
    local x, positions = -torch.ones(2, 3, 4), layers.PositionEmbedding(3, 4)
    nn.Decorator(nn.Sequential():add(nn.ReLU(true)):add(positions))(x, torch.ones(2, 3, 4))
    assert.all_close(torch.ones(3, 4) * 2, positions.gradWeight)
  end)
end)

describe("gt.nn.TransformerBlock", function()
  local function gradients(block, x, dy, split)
    block:zeroGradParameters()
    torch.manualSeed(3)
    local y = block:forward(x):clone()
    if split then
      block:updateGradInput(x, dy)
      block:accGradParameters(x, dy, 0.5)
    else
      block:backward(x, dy, 0.5)
    end
    return { y, block.gradInput:clone(), select(2, block:getParameters()):clone() }
  end

  for name, options in pairs({
    ["as in GPT-2"] = { causal = true },
    ["with other parts"] = {
      norm = "rms",
      rotary = 50,
      bias = false,
      activation = nn.Tanh(),
      hidden = 3,
    },
    ["with SwiGLU"] = { gated = true, hidden = 3 },
    ["with dropout"] = { dropout = 0.3 },
  }) do
    it("matches its reference and numerical gradients " .. name, function()
      local block, x, dy = layers.TransformerBlock(4, 2, options), values(2, 3, 4), values(2, 3, 4)
      local parameters = block:getParameters():normal(0, 0.5)
      local function loss()
        torch.manualSeed(3)
        return block:forward(x):dot(dy)
      end
      local slopes = { harness.slopes(x, loss), harness.slopes(parameters, loss) / 2 }
      local whole = gradients(block, x, dy)
      harness.allClose(slopes, { whole[2], whole[3] }, 1e-7)
      harness.allClose(whole, gradients(block, x, dy, true), 1e-12)
      block:evaluate()
      assert.all_close(reference.block(block, x), block:forward(x), 1e-12)
    end)
  end

  it("runs the children that a script has wrapped or patched", function()
    local block, x, dy = layers.TransformerBlock(4, 2), values(2, 3, 4), values(2, 3, 4)
    local expected, calls = gradients(block, x, dy), 0
    for _, linear in ipairs(block:findModules("gt.nn.Linear")) do
      function linear.updateOutput(self, input)
        calls = calls + 1
        return layers.Linear.updateOutput(self, input)
      end
    end
    block.modules[3] = nn.Sequential():add(block:get(3))
    harness.allClose(expected, gradients(block, x, dy), 1e-12)
    harness.allClose(expected, gradients(block, x, dy, true), 1e-12)
    assert.equal(8, calls)
  end)

  it("leaves alone a layer that a script has frozen", function()
    local block, x, dy = layers.TransformerBlock(4, 2), values(2, 3, 4), values(2, 3, 4)
    local expected = gradients(block, x, dy)
    block:get(3).accGradParameters = function() end
    assert.all_close(expected[2], gradients(block, x, dy)[2], 1e-12)
    assert.equal(0, block:get(3).gradWeight:norm())
  end)
end)

describe("gt.nn's layers name what is wrong", function()
  local x = torch.ones(2, 3, 4)
  it("with their settings", function()
    refuses("a width of 10 does not divide into 4 heads", layers.MultiHeadAttention, 10, 4)
    refuses(
      "unknown option 'casual'; the options are attentionDropout, bias, causal, cross,",
      layers.MultiHeadAttention,
      4,
      2,
      { casual = true }
    )
    refuses("heads of an even size, got 3", layers.MultiHeadAttention, 6, 2, { rotary = true })
    refuses("6 channels do not divide into 4 groups", layers.GroupNorm, 4, 6)
    refuses(
      "expected norm to be 'layer' or 'rms', got 'batch'",
      layers.TransformerBlock,
      4,
      2,
      { norm = "batch" }
    )
    refuses("expected 'tanh' or nothing, got true", layers.GELU, true)
    refuses("depth to be a whole number from 1, got 'two'", layers.GPT, { depth = "two" })
    refuses("depth to be a whole number from 1, got 1.5", layers.GPT, { depth = 1.5 })
    refuses("or a finite number above 0, got 0", layers.GPT, { rotary = 0 })
    refuses("activation to be a module, or false, got 'gelu'", layers.GPT, { activation = "gelu" })
    refuses("base to be a finite number above 0, got -1", layers.Rotary, 4, -1)
  end)

  it("with their inputs", function()
    refuses(
      "gt.nn.LayerNorm(3): expected 3 features in the last dimension, got a 2x3x4",
      layers.LayerNorm(3),
      x
    )
    refuses("expected batch x positions x 4, got a 3x4", layers.MultiHeadAttention(4, 2), x[1])
    refuses("expected at most 2 positions, got 3", layers.PositionEmbedding(2, 4), x)
    refuses("expected a batch with 4 channels", layers.GroupNorm(2, 4), x)
    refuses("expected whole heads of 6 features, got a 2x3x4", layers.Rotary(6), x)
    refuses("expected an even count of features, got a 2x3", layers.Gated(), torch.ones(2, 3))
    refuses("as gradOutput, got a 3x4", layers.Rotary(2), x, x[1])
    refuses("in the place of each row", layers.LinearCrossEntropy(4, 5), { x, torch.ones(3, 2) })
    refuses("torch.FloatTensor", layers.TransformerBlock(4, 2), x:float())
    refuses("label", layers.LinearCrossEntropy(4, 5), { x, torch.LongTensor(6):fill(6) })
    refuses(
      "expected 6 labels",
      layers.LinearCrossEntropy(4, 5),
      { x, torch.LongTensor(5):fill(1) }
    )
  end)

  it("with the order of calls", function()
    local block = layers.TransformerBlock(4, 2)
    refuses("call forward first", block.backward, block, x, x)
    block:forward(x)
    refuses("expected a tensor as gradOutput, got nil", block.backward, block, x)
    layers.setCache(block, 7)
    block:forward(x)
    refuses("backward cannot go through a cache", block.backward, block, x, x)
    refuses("the cache is for a batch of 2", block, x:narrow(1, 1, 1))
    block:forward(x)
    refuses("the cache has room for 7 positions and holds 6, so 3 more do not fit", block, x)
    layers.setCache(block, nil)
    refuses("call forward first", block.backward, block, x, x)
    local head, pair = layers.LinearCrossEntropy(4, 5), { x, torch.ones(2, 3) }
    head:forward(pair)
    head:forward(x)
    refuses("call forward first", head.backward, head, pair)
  end)
end)
