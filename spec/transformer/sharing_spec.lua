local core = require("gtrun.core")
local gt = require("gt")
local harness = require("spec.nn.harness")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

local TEXT = torch.LongTensor({ { 1, 2, 3, 4, 5, 6, 7 }, { 7, 6, 5, 4, 3, 2, 1 } })

local function gpt(options)
  local config = { vocabulary = 7, context = 7, width = 4, heads = 2, depth = 3 }
  for name, value in pairs(options or {}) do
    config[name] = value
  end
  local model = gt.nn.GPT(config)
  model:getParameters():normal(0, 0.5)
  return model
end

-- A model that does not share takes two passes, which let nothing go.
local function gradients(model, input, gradOutput)
  torch.manualSeed(1)
  model:zeroGradParameters()
  model:forward(input)
  local backward = model.sharesBuffers and model.backward or nn.Module.backward
  return { backward(model, input, gradOutput), select(2, model:parameters()) }
end

-- The elements of the storages that backward fills between the layers of the blocks.
local function elements(model)
  local seen, total = {}, 0
  for _, block in ipairs((model:findModules("gt.nn.TransformerBlock"))) do
    block:apply(function(module)
      for _, tensor in pairs({ module.gradInput, module._scratch and module._scratch.gradQkv }) do
        local storage = tensor:storage()
        if storage and not (seen[storage] or core.is_taken(storage)) then
          seen[storage], total = true, total + #storage
        end
      end
    end)
  end
  return total
end

local function pick(...)
  return (select(torch.random(select("#", ...)), ...))
end

-- Blocks with random options and parts, among other layers and branches.
local function randomModel(depth)
  local model = nn.Sequential()
  for _ = 1, 3 do
    local block = gt.nn.TransformerBlock(4, 2, {
      gated = pick(true, false),
      rotary = pick(true, false),
      dropout = pick(0, 0.2),
      hidden = pick(2, 4, 8),
      activation = pick(false, false, nn.ReLU(true), nn.Identity(), nn.Tanh()),
    })
    local place = torch.random(8)
    if place <= 4 then
      block.modules[place] = pick(nn.Identity(), nn.Sequential():add(block:get(place)))
    end
    model:add(pick(block, block, block, block:get(2), block:get(4)))
    model:add(
      pick(nn.Identity(), gt.nn.Rotary(2), gt.nn.PositionEmbedding(3, 4), gt.nn.GroupNorm(1, 3))
    )
  end
  return depth == 0 and model
    or nn.Sequential()
      :add(nn.ConcatTable():add(model):add(randomModel(depth - 1)))
      :add(nn.CAddTable())
end

describe("gt.shareBuffers", function()
  core.large(2) -- so that even these small tensors are worth taking back

  it("changes no gradient of random transformers", function()
    for seed = 1, 60 do
      torch.manualSeed(seed)
      local plain = randomModel(seed % 2)
      local shared = gt.shareBuffers(plain:clone())
      for _, batch in ipairs({ 2, 3 }) do
        local x, dy = torch.randn(batch, 3, 4), torch.randn(batch, 3, 4)
        harness.allClose(gradients(plain, x, dy), gradients(shared, x, dy), 1e-9)
      end
    end
  end)

  for _, target in ipairs(support.targets()) do
    it("changes no gradient of a GPT on " .. target.name, function()
      for _, gated in ipairs({ false, true }) do
        local plain = gpt({ gated = gated })
        local shared = gt.shareBuffers(plain:clone()):type(target.type)
        plain:type(target.type)
        for _, length in ipairs({ 3, 6, 6, 6 }) do
          local batch = { TEXT:narrow(2, 1, length), TEXT:narrow(2, 2, length) }
          harness.allClose(
            gradients(plain, batch)[2],
            gradients(shared, batch)[2],
            target.tolerance
          )
        end
      end
    end)
  end

  it("is not needed for a GPT, whose blocks keep no gradient of their own", function()
    local model = gpt({ depth = 6 })
    model:forward({ TEXT, TEXT })
    model:backward({ TEXT, TEXT })
    assert.equal(0, elements(model))
    local inner = model:findModules("gt.nn.LayerNorm")[2].gradInput
    refuses("inside a gt.nn layer", inner.sum, inner)
  end)
end)
