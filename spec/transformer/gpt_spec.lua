local gt = require("gt")
local harness = require("spec.nn.harness")
local refuses = require("spec.support.refuses")
local support = require("spec.support")
require("optim")

local function small(options)
  local config = { vocabulary = 11, context = 8, width = 8, heads = 2, depth = 2 }
  for name, value in pairs(options or {}) do
    config[name] = value
  end
  torch.manualSeed(5)
  return gt.nn.GPT(config)
end

local TEXT = torch.LongTensor({ { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, { 9, 8, 7, 6, 5, 4, 3, 2, 1 } })
local BATCH = { TEXT:narrow(2, 1, 8), TEXT:narrow(2, 2, 8) }

describe("gt.nn.GPT", function()
  it("has GPT-2's count of parameters, and starts as it does", function()
    local model = small({ vocabulary = 100, width = 64, depth = 8 })
    local expected = (100 + 8) * 64 + 8 * (12 * 64 * 64 + 13 * 64) + 2 * 64
    assert.equal(expected, model:getParameters():nElement())
    local feedForward = model:get(1):get(3):get(4)
    assert.near(0.02, feedForward:get(1).weight:std(), 1e-3)
    assert.near(0.005, feedForward:get(3).weight:std(), 3e-4)
    assert.near(0.02, model:get(2).weight:std(), 1e-3)
    assert.equal(0, small({ init = false }):get(2).weight:norm())
  end)

  for name, options in pairs({
    tied = { depth = 1 },
    untied = { depth = 1, tied = false, rotary = true, gated = true, hidden = 4 },
  }) do
    it("gives the loss and gradients of logits and a criterion, " .. name, function()
      local model, criterion = small(options), nn.CrossEntropyCriterion()
      local parameters, gradients = model:getParameters()
      parameters:normal(0, 0.4)
      local logits, labels = model:forward(BATCH[1]):view(16, 11), BATCH[2]:clone():view(-1)
      local loss = criterion:forward(logits, labels)
      model:backward(BATCH[1], criterion:backward(logits, labels):view(2, 8, 11))
      local expected = gradients:clone()
      for _, mode in ipairs({ "training", "evaluate" }) do
        model[mode](model)
        gradients:zero()
        assert.near(loss, model:forward(BATCH)[1], 1e-12)
        model:backward(BATCH, 3, 0.5)
        assert.all_close(expected * 1.5, gradients, 1e-12)
      end
      assert.all_close(
        expected,
        harness.slopes(parameters, function()
          return model:forward(BATCH)[1]
        end),
        1e-7
      )
    end)
  end

  it("steps tied weights once", function()
    local model = small()
    local parameters, gradients = model:getParameters()
    local expected = parameters - gradients:fill(1) * 0.25
    nn.Sequential():add(model):updateParameters(0.25)
    assert.all_close(expected, parameters, 1e-15)
  end)

  it("does not step a layer that a script has frozen", function()
    local model = small({ tied = false })
    local norm, head = model:get(1):get(3):get(1), model:get(2)
    local expected = head.weight - 1
    select(2, model:getParameters()):fill(1)
    norm.updateParameters = function() end
    model:updateParameters(1)
    assert.equal(0, norm.bias:norm())
    assert.all_close(expected, head.weight, 1e-15)
  end)

  it("keeps its place in the cache through an input that it refuses", function()
    local model = small()
    local expected = model:forward(BATCH[1]):narrow(2, 5, 2):clone()
    gt.nn.setCache(model, 6)
    model:forward(TEXT:narrow(2, 1, 4))
    refuses("so 3 more do not fit", model, TEXT:narrow(2, 5, 3))
    refuses("the cache is for a batch of 2", model, TEXT:sub(1, 1, 5, 5))
    assert.all_close(expected, model:forward(TEXT:narrow(2, 5, 2)), 1e-12)
  end)

  it("is saved, loaded by another process and still tied", function()
    local model, file = small(), os.tmpname()
    local loss = model:forward(BATCH)[1]
    torch.save(file, { model:clearState():float(), BATCH })
    local script = "local model, batch = table.unpack(torch.load('%s')) "
      .. "print(model:forward(batch)[1], model:getParameters():nElement())"
    local output = support.gtrun("-e " .. support.quote(script:format(file)))
    os.remove(file)
    local loaded, count = output:match("^(%S+)\t(%d+)")
    assert.near(loss, tonumber(loaded), 1e-5)
    assert.equal(model:getParameters():nElement(), tonumber(count))
  end)

  for _, target in ipairs(support.targets()) do
    it("gives the same logits through the cache on " .. target.name, function()
      for _, rotary in ipairs({ false, true }) do
        local model = small({ rotary = rotary })
        model:getParameters():normal(0, 0.3)
        local expected = model:forward(BATCH[1]):clone()
        gt.nn.setCache(model:type(target.type), 8)
        for _, range in ipairs({ { 1, 3 }, { 4, 4 }, { 5, 5 }, { 6, 6 }, { 7, 8 } }) do
          local logits = model:forward(BATCH[1][{ {}, range }])
          assert.all_close(expected[{ {}, range }], logits, target.tolerance)
        end
      end
    end)

    it("learns a text and continues it on " .. target.name, function()
      local model, scaler =
        small({ width = 16, depth = 1 }):type(target.type), gt.LossScaler({ scale = 64 })
      local parameters, gradients = model:getParameters()
      local config =
        { learningRate = 0.01, groups = { { parameters = gt.nn.vectors(model), weightDecay = 0 } } }
      for _ = 1, 80 do
        scaler:step(optim.adamw, function()
          gradients:zero()
          local loss = model:forward(BATCH)
          model:backward(BATCH, scaler:factor())
          gt.clipGradNorm(gradients, scaler.scale)
          return loss, gradients
        end, parameters, config)
      end
      assert.is_true(model:forward(BATCH)[1] < 0.1)
      assert.same(
        { 3, 4, 5, 6, 7, 8, 9 },
        model:generate({ 1, 2 }, { tokens = 7, temperature = 0 })
      )
      assert.same({ 3, 4, 5 }, model:generate({ 1, 2 }, { tokens = 3, topP = 0.3 }))
      assert.same({ 8, 7, 6 }, model:generate({ 9 }, { temperature = 0.05, topK = 3, stop = 5 }))
    end)
  end

  describe("generate", function()
    local model = small({ dropout = 0.5 })
    model:getParameters():normal(0, 0.5)

    local function chances(ids)
      model:evaluate()
      local logits = model:forward(torch.LongTensor({ ids }))[{ 1, #ids }]:clone()
      model:training()
      return logits:exp():div(logits:sum())
    end

    it("goes on from half the context when the text outgrows it", function()
      local seen, ids = { 1, 2, 3 }, model:generate({ 1, 2, 3 }, { tokens = 20, temperature = 0 })
      assert.equal(20, #ids)
      for _, id in ipairs(ids) do
        seen = #seen > 8 and table.move(seen, 6, 9, 1, {}) or seen
        assert.equal(select(2, chances(seen):max(1))[1], id)
        seen[#seen + 1] = id
      end
    end)

    it("draws by the temperature", function()
      local expected, counts = chances({ 4 }):sqrt(), torch.zeros(11)
      for _ = 1, 1000 do
        local id = model:generate({ 4 }, { tokens = 1, temperature = 2 })[1]
        counts[id] = counts[id] + 1e-3
      end
      assert.all_close(expected / expected:sum(), counts, 0.05)
    end)

    it("draws from the fewest tokens whose chances reach topP", function()
      local sorted, ids = chances({ 4 }):sort(1, true)
      local mass, counts = sorted:narrow(1, 1, 3):sum(), torch.zeros(11)
      for _ = 1, 500 do
        local id = model:generate({ 4 }, { tokens = 1, topP = mass - sorted[3] / 2 })[1]
        counts[id] = counts[id] + 2e-3
      end
      counts = counts:index(1, ids)
      assert.all_close(sorted:narrow(1, 1, 3) / mass, counts:narrow(1, 1, 3), 0.07)
      assert.is_true(counts[3] > 0)
      assert.equal(0, counts:narrow(1, 4, 8):sum())
    end)

    it("continues a batch of prompts as it would each alone, up to any stop token", function()
      local prompts = { { 3 }, { 5, 1, 2 }, torch.LongTensor({ 9, 4 }) }
      for _, target in ipairs({ "torch.DoubleTensor", "torch.CudaTensor" }) do
        for _, rotary in ipairs({ false, true }) do
          local own = small({ rotary = rotary, context = 12, keyHeads = 1 })
          own:getParameters():normal(0, 0.5)
          own:type(target).generation = { tokens = 8, temperature = 0, repetitionPenalty = 3 }
          local first = own:generate(prompts[1])
          own.generation.stop = { first[5], first[3] }
          local alone, heard = {}, { {}, {}, {} }
          for row, prompt in ipairs(prompts) do
            alone[row] = own:generate(prompt, { cache = false })
          end
          assert.is_true(#alone[1] <= 2)
          assert.same(
            alone,
            own:generate(prompts, {
              onToken = function(id, row)
                table.insert(heard[row], id)
              end,
            })
          )
          assert.same(alone, heard)
          assert.same(first, own:generate(prompts[1], { stop = false }))
        end
      end
    end)

    it("penalises the tokens that the text has had", function()
      for _, penalty in ipairs({ 1.7, 0.5 }) do
        local text = { 2, 7 }
        local options = { tokens = 6, temperature = 0, repetitionPenalty = penalty }
        for _, id in ipairs(model:generate(text, options)) do
          chances(text)
          local scores = model.output[{ 1, #text }]:clone()
          for seen in pairs(require("pl.Set")(text)) do
            scores[seen] = scores[seen] * (scores[seen] < 0 and penalty or 1 / penalty)
          end
          assert.equal(select(2, scores:max(1))[1], id)
          text[#text + 1] = id
        end
      end
    end)

    it("takes any model from ids to logits, and a cache where it is told to", function()
      local own = nn.Sequential():add(model:get(1)):add(model:get(2)):clone()
      local expected = model:generate({ 1, 2 }, { tokens = 6, temperature = 0 })
      for _, cache in ipairs({ false, true }) do
        local options = { tokens = 6, temperature = 0, cache = cache }
        assert.same(expected, gt.nn.generate(own, { 1, 2 }, options))
      end
      refuses("batch x positions x vocabulary logits", gt.nn.generate, nn.Identity(), { 1 })
    end)

    it("frees the keys and values", function()
      local long = small({ rotary = true, context = 1000 })
      local size = #torch.serialize(long)
      long:generate(
        { 1 },
        { tokens = 900, stop = long:generate({ 1 }, { tokens = 1, topK = 1 })[1], topK = 1 }
      )
      assert.is_true(#torch.serialize(long) < 2 * size)
    end)

    it("stops when told, and leaves the model as it was, also after an error", function()
      assert.equal(1, #model:generate({ 1 }, {
        onToken = function()
          return false
        end,
      }))
      assert.has_error(function()
        model:generate({ 1 }, { onToken = error })
      end)
      assert.is_true(model:findModules("nn.Dropout")[1].train)
      model(BATCH, 1)
      refuses("expected token ids from 1 to 11, got 0 at 2", model.generate, model, { 1, 0 })
      refuses("onToken has run the model", model.generate, model, { 1 }, {
        onToken = function()
          model:generate({ 2 }, { tokens = 1 })
        end,
      })
      refuses("tokens to be a whole number from 0", model.generate, model, { 1 }, { tokens = 2.5 })
      refuses("one or more token ids", model.generate, model, {})
      local broken = small()
      broken:getParameters():fill(0 / 0)
      refuses("its weights may have diverged", broken.generate, broken, { 1 })
    end)
  end)

  it("replays the launches of later tokens", function()
    local model = small({ context = 64 }):cuda()
    model:getParameters()
    local before = gt.counts().replayedSegments
    model:generate({ 1 }, { tokens = 40, temperature = 0 })
    assert.is_true(gt.counts().replayedSegments >= before + 36)
  end)
end)
