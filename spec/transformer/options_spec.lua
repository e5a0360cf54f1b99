-- The options and the table inputs of attention and of the blocks around it.
local gt = require("gt")
local harness = require("spec.nn.harness")
local reference = require("spec.transformer.reference")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

local layers, values = gt.nn, harness.values

local MASK = torch.Tensor({ { 0, 1, 1, 1 }, { 1, 1, 1, 0 } })

describe("gt.nn.TransformerBlock", function()
  for name, case in pairs({
    ["shared key heads of their own size"] = { { keyHeads = 1, headSize = 4, rotary = true } },
    ["a window and a scale"] = { { causal = true, window = 2, scale = 0.9 }, mask = MASK },
    ["norms of the heads"] = { { headNorm = true, rotary = 30, keyHeads = 1, bias = false } },
    ["a norm after each sum"] = { { postNorm = true }, mask = MASK },
    ["a bias on the scores"] = { {}, mask = MASK, bias = values(2, 4, 4) },
    ["dropout on the probabilities"] = { { attentionDropout = 0.3, dropout = 0.2 } },
    ["a context"] = {
      { cross = 3, causal = true, headNorm = true, keyHeads = 1, dropout = 0.2 },
      context = values(2, 5, 3),
      contextMask = torch.Tensor({ { 1, 1, 0, 1, 1 }, { 1, 1, 1, 0, 0 } }),
    },
    ["a context and norms after"] = { { cross = true, postNorm = true }, context = values(2, 2, 4) },
  }) do
    it("matches its reference and numerical gradients with " .. name, function()
      local block, dy = layers.TransformerBlock(4, 2, case[1]), values(2, 4, 4)
      local input = { values(2, 4, 4) }
      for _, part in ipairs({ "context", "mask", "contextMask", "bias" }) do
        input[part] = case[part]
      end
      local parameters, gradients = block:getParameters()
      parameters:normal(0, 0.5)
      local function loss()
        torch.manualSeed(3)
        return block:forward(input):dot(dy)
      end
      for _, split in ipairs({ false, true }) do
        loss()
        gradients:zero()
        local gradInput = block[split and "updateGradInput" or "backward"](block, input, dy)
        if split then
          block:accGradParameters(input, dy)
        end
        assert.all_close(harness.slopes(parameters, loss), gradients, 1e-6)
        for key, part in pairs(input) do
          local isMask = key == "mask" or key == "contextMask"
          assert.all_close(isMask and part * 0 or harness.slopes(part, loss), gradInput[key], 1e-6)
        end
      end
      block:evaluate()
      case.bias = case.bias and case.bias:view(1, 2, 4, 4)
      assert.all_close(reference.block(block, input[1], case), block:forward(input), 1e-12)
    end)
  end

  it("gives each kind of layer its own bias", function()
    local block = layers.TransformerBlock(4, 2, { bias = false, qkvBias = true })
    local biased = {}
    for i, linear in ipairs(block:findModules("gt.nn.Linear")) do
      biased[i] = linear.bias ~= nil
    end
    assert.same({ true, false, false, false }, biased)
  end)

  it("names what is wrong", function()
    local Block, x = layers.TransformerBlock, values(2, 4, 4)
    refuses("4 heads cannot share 3 key heads", Block, 8, 4, { keyHeads = 3 })
    refuses("need one sequence", layers.MultiHeadAttention, 4, 2, { cross = true, causal = true })
    refuses("expected a tensor as the context", Block(4, 2, { cross = true }), x)
    refuses("input, mask, bias, in that order or by name, got the key maks", Block(4, 2), {
      x,
      maks = MASK,
    })
    refuses("expected a 2x4 mask, got a 4x2", Block(4, 2), { x, MASK:t() })
    refuses("unknown option 'factor'", Block, 4, 2, { rotary = { factor = 2 } })
    refuses("a window for each of 12 blocks, got 2", layers.GPT, { window = { 3, false } })
  end)
end)

describe("rotary scaling", function()
  -- The radians that each pair of a head of 16 turns by from one position to the next, and the gain.
  local function measure(options)
    local x = torch.zeros(1, 2, 16)
    x:narrow(3, 1, 8):fill(1)
    local y = layers.Rotary(16, options):forward(x)
    return torch.atan2(y[1][2]:narrow(1, 9, 8), y[1][2]:narrow(1, 1, 8)), y[{ 1, 1, 1 }]
  end

  -- The expected values are those of the transformers library, as shares of the unscaled ones.
  for _, case in ipairs({
    { { scaling = "linear", factor = 4 }, { 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25 }, 1 },
    {
      { scaling = "llama3", factor = 8, originalContext = 512 },
      { 1, 1, 1, 0.584916, 0.125, 0.125, 0.125, 0.125 },
      1,
    },
    {
      { scaling = "yarn", factor = 4, originalContext = 512 },
      { 1, 0.8125, 0.625, 0.4375, 0.25, 0.25, 0.25, 0.25 },
      1.138629,
    },
  }) do
    it("slows the frequencies as " .. case[1].scaling .. " does", function()
      local angles, gain = measure(case[1])
      assert.all_close(case[2], angles:cdiv((measure())), 1e-6)
      assert.near(case[3], gain, 1e-6)
    end)
  end

  it("leaves alone the features beyond its size", function()
    local x = values(2, 3, 6)
    local expected = torch.cat(reference.rotate(x:narrow(3, 1, 4), 4, 4, 1e4), x:narrow(3, 5, 2))
    assert.all_close(expected, layers.Rotary(6, { size = 4 }):forward(x), 1e-12)
  end)
end)

describe("a padded batch", function()
  local TOKENS = torch.LongTensor({ { 7, 1, 2, 3 }, { 4, 5, 6, 7 } })

  for _, target in ipairs(support.targets()) do
    it("gives each text what it gets alone on " .. target.name, function()
      for _, rotary in ipairs({ false, true }) do
        local config = { vocabulary = 7, context = 4, width = 16, heads = 2, depth = 2 }
        config.rotary, config.keyHeads, config.window, config.headNorm =
          rotary, 1, { 2, false }, rotary
        local model = layers.GPT(config)
        model:getParameters():normal(0, 0.3)
        local alone = torch.LongTensor({ { 1, 2, 3 }, { 4, 5, 6 } })
        local expected = model:forward(alone):clone()
        model:zeroGradParameters()
        model:forward({ alone, alone })
        model:backward({ alone, alone })
        local expectedGradient = select(2, model:getParameters()):clone()

        local _, gradients = model:type(target.type):getParameters()
        local input = { tokens = TOKENS, mask = MASK:byte(), positions = MASK:cumsum(2):cmax(1) }
        local logits = model:forward(input):double():clone()
        local real = MASK:byte():view(2, 4, 1):expandAs(logits)
        assert.all_close(expected:view(-1), logits:maskedSelect(real), target.tolerance)
        input.targets = TOKENS:clone():maskedFill(MASK:eq(0), -100)
        gradients:zero()
        model:forward(input)
        model:backward(input)
        assert.all_close(expectedGradient, gradients, target.tolerance)

        layers.setCache(model, 4)
        for _, range in ipairs({ { 1, 2 }, { 3, 3 }, { 4, 4 } }) do
          local step = model:forward({
            tokens = TOKENS[{ {}, range }],
            mask = range[1] ~= 3 and MASK[{ {}, range }] or nil,
            positions = input.positions[{ {}, range }],
          })
          assert.all_close(logits[{ {}, range }], step, target.tolerance)
        end
      end
    end)
  end

  it("reaches the layers inside gt.nn.Masked, and no others", function()
    local block, x = layers.TransformerBlock(4, 2), values(2, 4, 4)
    local model = layers.Masked(nn.Sequential():add(block))
    local expected =
      { block:forward({ x, MASK }):clone(), block:backward({ x, MASK }, x)[1]:clone() }
    assert.all_close(expected[1], model:forward({ x, MASK }))
    harness.allClose({ expected[2], MASK * 0 }, model:backward({ x, MASK }, x), 1e-12)
    refuses("expected a 2x4 mask", model, { x, MASK[1] })
    assert.all_close(reference.block(block, x), block:forward(x), 1e-12)
  end)
end)

describe("backward", function()
  local function ids()
    return torch.LongTensor(2, 4):random(7)
  end
  local function features()
    return torch.randn(2, 4, 4)
  end
  local function labelled(make)
    return function()
      return { make(), ids() }
    end
  end
  local config = { vocabulary = 7, context = 4, width = 4, heads = 2, depth = 1 }

  for _, case in ipairs({
    { layers.GPT(config), labelled(ids) },
    { layers.TransformerBlock(4, 2), features },
    { layers.MultiHeadAttention(4, 2), features },
    { layers.FeedForward(4), features },
    { layers.Gated(), features },
    { layers.LinearCrossEntropy(4, 7), labelled(features) },
  }) do
    it("takes only the last forward's input, or a copy, in " .. torch.type(case[1]), function()
      local model, a, b = case[1], case[2](), case[2]()
      model:forward(a)
      local gradOutput = model:forward(b):clone()
      for _, pass in ipairs({ "backward", "updateGradInput" }) do
        refuses("another input than the last forward", model[pass], model, a, gradOutput)
      end
      model:backward(torch.deserialize(torch.serialize(b)), gradOutput)
    end)
  end

  it("is checked by the other layers that keep what forward found", function()
    local first, second = torch.randn(1, 2, 4), torch.randn(1, 2, 4)
    for _, layer in ipairs({ layers.Function(torch.exp), layers.GroupNorm(1, 2) }) do
      layer:forward(first)
      layer:backward(first:clone(), first)
      layer:forward(second)
      refuses("another input than the last forward", layer.backward, layer, first, first)
    end
  end)

  it("notices tokens that were written over", function()
    local model = gt.nn.GPT({ vocabulary = 5, context = 4, width = 4, heads = 1, depth = 1 })
    local tokens = torch.LongTensor({ { 1, 2, 3 } })
    for _, input in ipairs({ tokens, { tokens = tokens } }) do
      local logits = model:forward(input)
      tokens:add(1)
      assert.error_matches(function()
        model:backward(input, logits)
      end, "another input than the last forward")
    end
  end)

  for _, target in ipairs(support.targets()) do
    local function onTarget(tensor)
      return tensor:type(target.type)
    end

    it("notices features that were filled again on " .. target.name, function()
      local block = layers.TransformerBlock(4, 2):type(target.type)
      local around = nn.Sequential():add(nn.View(2, 4, 4)):add(block:clone()):type(target.type)
      for _, model in ipairs({ block, around }) do
        for _, refill in ipairs({
          function(x)
            x:copy(features())
          end,
          function(x)
            x:zero()
          end,
          function(x)
            x[2][3][1] = 9
          end,
          function(x)
            x:apply(math.abs)
          end,
          function(x)
            x:set(onTarget(features()))
          end,
        }) do
          local x, gradOutput = onTarget(features()), onTarget(features())
          model:forward(x)
          model:backward(x, gradOutput)
          model:forward(x)
          local same = x:clone()
          refill(x)
          if model == block or x:isSetTo(model:get(1).output) then
            refuses("filled again since", model.backward, model, x, gradOutput)
            model:backward(x:copy(same), gradOutput)
          end
        end
      end
    end)

    it("notices a loop that leaves out forward on " .. target.name, function()
      local model, x = layers.FeedForward(4):type(target.type), onTarget(features())
      model:backward(x, model:forward(x):clone())
      refuses("filled again since", model.backward, model, x:copy(features()), x)
    end)
  end

  it("takes a ring of tokens on a Cuda device, and notices a batch that is overwritten", function()
    local model, ring = layers.GPT(config):cuda(), torch.LongTensor(2, 2, 4):random(7):cudaLong()
    for step = 1, 4 do
      local tokens = ring[step % 2 + 1]
      local logits = model:forward(tokens)
      ring[2 - step % 2]:copy(ids())
      model:backward(tokens, logits)
    end
    local logits = model:forward(ring[1])
    ring:fill(1)
    refuses("filled again since", model.backward, model, ring[1], logits)
  end)

  it("adds no op to a steady loop that fills its input again", function()
    local cutorch, x = require("cutorch"), features():cuda()
    local function tasks(method, trains)
      local model, before = layers.FeedForward(4):cuda(), nil
      for _ = 1, 6 do
        cutorch.synchronize()
        before = gt.counts().ops
        local output = model[method](model, x:uniform())
        local _ = trains and model:backward(x, output)
      end
      cutorch.synchronize()
      return gt.counts().ops - before
    end
    for _, trains in ipairs({ true, false }) do
      nn.Identity():forward(nil) -- x is no longer the script's latest input, so is not watched
      assert.equal(tasks("updateOutput", trains), tasks("forward", trains))
    end
  end)

  it("says how to see what a layer inside a block no longer holds", function()
    local block, x = layers.TransformerBlock(32, 2), torch.randn(8, 32, 32)
    block:backward(x, block:forward(x):clone())
    refuses("call that layer's forward or backward yourself", torch.sum, block:get(2).output)
    assert.same({ 8, 32, 32 }, block:get(2):forward(block:get(1).output):size():totable())
  end)

  it("notices a table that was filled again", function()
    local model, batch = layers.GPT(config), { ids(), ids() }
    model:forward(batch)
    batch[2] = batch[2] % 7 + 1
    refuses("another input than the last forward", model.backward, model, batch)
  end)
end)
