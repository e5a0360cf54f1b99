-- Named parameters, freezing, adapters and pooling.

require("optim")
local gt = require("gt")
local harness = require("spec.nn.harness")
local refuses = require("spec.support.refuses")
local tablex = require("pl.tablex")
local tiny = require("spec.pretrained.tiny")

local TOKENS = torch.LongTensor({ { 1, 5, 3, 2 }, { 4, 4, 2, 7 } })
local BATCH = { TOKENS, TOKENS }

local function llama(options)
  return (gt.pretrained.model(tiny.FIXTURES .. "/models/llama", options))
end

local function gradientsOf(model, input, gradOutput)
  model:zeroGradParameters()
  model:forward(input)
  model:backward(input, gradOutput)
  return (select(2, model:namedParameters()))
end

describe("namedParameters", function()
  it("goes by a layer's name or place, and lists a tied parameter once", function()
    local first, head = nn.Linear(2, 2), nn.Linear(2, 1, false)
    head.name = "head"
    local inner = nn.Sequential():add(nn.Tanh()):add(first):add(first:clone("weight", "gradWeight"))
    local parameters, gradients, names = nn.Sequential():add(inner):add(head):namedParameters()
    assert.same({ "1.2.weight", "1.2.bias", "1.3.bias", "head.weight" }, names)
    assert.equal(head.weight, parameters["head.weight"])
    assert.equal(first.gradBias, gradients["1.2.bias"])
  end)
end)

describe("freezing", function()
  it("drops the gradients, and leaves the others as they were", function()
    local model = llama()
    local expected = tablex.map(torch.FloatTensor.clone, gradientsOf(model, BATCH))
    model:freeze():unfreeze("layers%.1%.", "lm_head")
    assert.is_nil(model:get(1):get(1).gradWeight)
    model:get(1):get(2).backward = error -- nothing in or before the first block learns
    local gradients, count = gradientsOf(model, BATCH), 0
    for name, gradient in pairs(gradients) do
      assert.all_close(expected[name], gradient, 1e-6)
      count = count + gradient:nElement()
    end
    assert.equal(10, tablex.size(gradients))
    assert.equal(count, model:getParameters():size(1))
  end)

  it("holds under every kind of step, in bundled layers and a script's own", function()
    local own = nn.Mul()
    function own:accGradParameters()
      self.gradWeight:add(1)
    end
    local model = nn.Sequential()
      :add(nn.SpatialConvolution(1, 2, 2, 2))
      :add(nn.SpatialBatchNormalization(2))
      :add(nn.PReLU())
      :add(own)
      :add(nn.View(-1, 8))
      :add(gt.nn.LayerNorm(8))
      :add(gt.nn.Linear(8, 3))
      :add(nn.Linear(3, 2))
    model:freeze():unfreeze("^[178]%.bias")
    model = torch.deserialize(torch.serialize(model))
    local input, gradOutput = harness.values(2, 1, 3, 3), harness.values(2, 2)
    local before = tablex.map(torch.DoubleTensor.clone, (model:namedParameters()))
    gradientsOf(model, input, gradOutput)
    model:updateParameters(0.1)
    model:backwardUpdate(input, gradOutput, 0.1)
    for name, parameter in pairs((model:namedParameters())) do
      if name ~= "1.bias" then -- batch normalisation takes its gradient away
        assert.equal(not name:find("^[78]%.bias"), parameter:equal(before[name]), name)
      end
    end
  end)

  it("treats tied weights as one", function()
    local model = gt.nn.GPT({ vocabulary = 7, context = 4, width = 4, heads = 1, depth = 1 })
    local expected = gradientsOf(model, BATCH)["1.1.weight"]:clone()
    assert.is_nil(model:freeze("^1%.1%."):get(2).gradWeight)
    assert.all_close(expected, gradientsOf(model:unfreeze(), BATCH)["1.1.weight"], 1e-9)
  end)

  it("keeps frozen weights in a checkpoint", function()
    local folder <close> = tiny.folder({})
    local model, other = nn.Linear(2, 2):freeze("weight"), nn.Linear(2, 2)
    gt.checkpoint.save(folder.name .. "/run.t7", { model = model })
    gt.checkpoint.restore(folder.name .. "/run.t7", { model = other })
    assert.all_close(model.weight, other.weight)
  end)

  it(
    "refuses a name that matches nothing or part of a tensor, and flat parameters from before",
    function()
      local model = llama()
      refuses("'encoder' matches none of the parameters' names", model.freeze, model, "encoder")
      refuses(
        "q_proj.weight is one tensor with model.layers.0.self_attn.k_proj",
        model.freeze,
        model,
        "q_proj"
      )
      local parameters = model:getParameters()
      model:freeze("embed")
      refuses("call getParameters() again", optim.adamw, error, parameters)
    end
  )
end)

local function adapted(parts)
  local layer = gt.nn.Linear(3, 5)
  layer.savedAs = parts
  gt.nn.addLoRA(layer, { rank = 2, alpha = 3, targets = parts and { "a", "c" } })
  layer.up:copy(harness.values(layer.up:size()))
  return layer
end

for name, parts in pairs({
  ["gt.nn.LoRA"] = false,
  ["gt.nn.LoRA on some outputs"] = {
    { name = "a", rows = 2 },
    { name = "b", rows = 1 },
    { name = "c", rows = 2 },
  },
}) do
  harness.layer(name, {
    layer = adapted(parts or nil),
    input = harness.values(2, 2, 3),
    reference = function(input, layer)
      local weight = layer.weight:clone()
      for i, adapter in ipairs(layer.adapters) do
        local up, down =
          layer.up:narrow(1, adapter.row, adapter.rows), layer.down:narrow(1, 2 * i - 1, 2)
        weight:narrow(1, adapter.first, adapter.rows):add(1.5, up * down)
      end
      return (torch.Tensor(input):view(4, 3) * weight:t() + layer.bias:repeatTensor(4, 1)):view(
        2,
        2,
        5
      )
    end,
  })
end

describe("addLoRA", function()
  it("starts as no change, trains only the adapters, and merges", function()
    local model = llama()
    local before, loss = model:forward(TOKENS):clone(), model:forward(BATCH)[1]
    local parameters, gradients = gt.nn.addLoRA(model, { rank = 2, dropout = 0.1 }):getParameters()
    assert.all_close(before, model:forward(TOKENS), 1e-6)
    assert.equal(2 * 2 * (20 + 14 + 14 + 20 + 3 * 14), parameters:size(1))
    local config = { learningRate = 0.02 }
    model:training()
    for _ = 1, 10 do
      optim.adamw(function()
        gradientsOf(model, BATCH)
        return 0, gradients
      end, parameters, config)
    end
    model:evaluate()
    assert.is_true(model:forward(BATCH)[1] < 0.8 * loss)
    local tuned = model:forward(TOKENS):clone()
    assert.all_close(tuned, gt.nn.mergeLoRA(model):forward(TOKENS), 1e-5)
    assert.same({}, (model:findModules("gt.nn.LoRA")))
  end)

  for _, target in ipairs(require("spec.support").targets()) do
    it("gives the same through layers that widen and narrow, as a " .. target.name, function()
      local plain = gt.nn.FeedForward(2, 8)
      local model = gt.nn.addLoRA(plain:clone():type(target.type), { rank = 2, alpha = 1 })
      local parameters, gradients = gt.nn.addLoRA(plain, { rank = 2, alpha = 1 }):getParameters()
      local own, ownGradients = model:getParameters()
      own:copy(parameters:copy(harness.values(own:size(1)) / 4))
      local input, gradOutput = harness.values(2, 128, 2), harness.values(2, 128, 2)
      local output, gradInput = plain(input, gradOutput)
      assert.all_close(output, model:forward(target.tensor(input)), 2 * target.tolerance)
      local exponent = target.kind == "Half" and 20 or 0
      local scaled = require("gtrun.base.precision").declare(target.tensor(gradOutput), exponent)
      model:backward(target.tensor(input), scaled, 2 ^ exponent)
      assert.all_close(gradInput, model.gradInput:double() * 2 ^ exponent, 2 * target.tolerance)
      assert.all_close(gradients, ownGradients, 4 * target.tolerance)
      assert.equal(parameters:size(1) + 42, model:unfreeze():getParameters():size(1))
      assert.all_close(
        output,
        gt.nn.mergeLoRA(model):forward(target.tensor(input)),
        2 * target.tolerance
      )
    end)
  end

  it("takes gradients through its dropout", function()
    local layer = gt.nn.addLoRA(nn.Linear(3, 2), { rank = 1, dropout = 0.5 })
    local input, gradOutput = harness.values(8, 3), harness.values(8, 2)
    layer.up:fill(1)
    layer(input, gradOutput)
    local kept, gradLow = layer.dropout.noise * 2, gradOutput * layer.up
    assert.all_close(
      gradOutput * layer.weight + torch.cmul(gradLow * layer.down, kept),
      layer.gradInput,
      1e-12
    )
    assert.all_close(gradLow:t() * torch.cmul(input, kept), layer.gradDown, 1e-12)
  end)

  it("refuses a target that it cannot adapt", function()
    refuses(
      "'lm_head' matches the name of no plain linear",
      gt.nn.addLoRA,
      llama(),
      { targets = { "lm_head" } }
    )
    refuses("has adapters already", gt.nn.addLoRA, adapted())
    refuses("has no adapters", gt.nn.mergeLoRA, llama())
  end)
end)

describe("gt.nn.Pooling", function()
  local input = torch.Tensor({ { 1, 2, 9 }, { 9, -4, -2 } }):view(2, 3, 1)
  local mask = torch.ByteTensor({ { 1, 1, 0 }, { 0, 1, 1 } })
  local root = 0.5 ^ 0.5
  for mode, weights in pairs({
    first = { 1, 0, 0, 0, 1, 0 },
    last = { 0, 1, 0, 0, 0, 1 },
    max = { 0, 1, 0, 0, 0, 1 },
    mean = { 0.5, 0.5, 0, 0, 0.5, 0.5 },
    rootMean = { root, root, 0, 0, root, root },
    weightedMean = { 1 / 3, 2 / 3, 0, 0, 1 / 3, 2 / 3 },
  }) do
    for _, target in ipairs(require("spec.support").targets()) do
      it(("takes the %s of the real positions as a %s"):format(mode, target.name), function()
        local layer, expected =
          gt.nn.Masked(gt.nn.Pooling(mode)):type(target.type), torch.Tensor(weights):view(2, 3, 1)
        local output, gradInput =
          layer({ target.tensor(input), mask }, target.tensor(torch.ones(2, 1)))
        assert.all_close(torch.cmul(input, expected):sum(2):view(2, 1), output, target.tolerance)
        assert.all_close(expected, gradInput[1], target.tolerance)
      end)
    end
  end
end)
