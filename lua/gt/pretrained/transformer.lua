-- Builds any family's model from gt.nn's blocks, and gives its layers the names of its files.

local configuration = require("gt.pretrained.configuration")
local errors = require("gtrun.base.errors")
local heads = require("gt.pretrained.heads")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local rules = require("gt.nn.options")

local transformer = {}

---What a model that was loaded keeps, as its field `origin`, so that it can be saved again.
---@class gt.pretrained.Origin
---@field config table config.json
---@field nulls table<string, boolean> its settings that are null
---@field head string
---@field base? string where the weights that an adapter builds on can be loaded from
---@field revision? string
---@field files table<string, string> other texts to write, by name
---@field spare table<string, torch.Tensor> weights that transformers' class has, and this has no use for

---@param options table
---@param wanted table<string, gt.fields.Rule>
---@return table options those that have a rule
local function optionsFor(options, wanted)
  local chosen = {}
  for name in pairs(wanted) do
    chosen[name] = options[name]
  end
  chosen.activation = configuration.activation(options.activation)
  return chosen
end

---@param family gt.pretrained.Family
---@param options table
---@return gt.nn.Encoder
local function buildEncoder(family, options)
  local model, width, each = layers.Encoder(), options.width, optionsFor(options, rules.block)
  if family.kind == "text" then
    model:add(layers.TextEmbedding(options.vocabulary, options.context, width, {
      types = options.types,
      padding = options.paddingId and options.paddingId + 1,
      skipsPadding = options.skipsPadding,
    }))
    model:add(layers.LayerNorm(width, options.epsilon))
  else
    local size = type(options.imageSize) == "table" and options.imageSize
      or { options.imageSize, options.imageSize }
    model:add(layers.PatchEmbedding({ options.planes, size[1], size[2] }, options.patch, width))
  end
  if options.dropout > 0 then
    model:add(nn.Dropout(options.dropout))
  end
  for _ = 1, options.depth do
    model:add(layers.TransformerBlock(width, options.heads, each))
  end
  return options.postNorm and model or model:add(layers.LayerNorm(width, options.epsilon))
end

---@param options table
---@param head string
---@return gt.nn.GPT|gt.nn.Encoder
local function buildDecoder(options, head)
  local chosen = optionsFor(options, rules.gpt)
  chosen.init, chosen.tied = false, chosen.tied or head ~= "causalLM"
  local model = layers.GPT(chosen)
  local body = model:get(1)
  body:get(1):setPadding((options.paddingId or -1) + 1)
  if head == "causalLM" then
    return model
  end
  local encoder = layers.Encoder()
  encoder.modules = body.modules
  return encoder
end

---@param names string|string[]
---@param prefix string
---@param rows? integer[] of each, if there are several
---@param transposed? boolean
---@return nn.Part[]
local function partsOf(names, prefix, rows, transposed)
  local parts = {}
  for i, name in ipairs(type(names) == "table" and names or { names }) do
    parts[i] = { name = prefix .. name, rows = type(names) == "table" and rows and rows[i] or nil }
    parts[i].transposed = transposed
  end
  return parts
end

---@param named table<nn.Module, nn.Part[]> gets the block's layers
---@param family gt.pretrained.Family
---@param block nn.Module
---@param prefix string
local function nameBlock(named, family, block, prefix)
  local attention, feedForward = block.modules[2].modules, block.modules[4].modules
  local queries, hidden = attention[2].weight:size(2), feedForward[3].weight:size(2)
  local keys = (attention[1].weight:size(1) - queries) // 2
  local rows = { qkv = { queries, keys, keys }, up = { hidden, hidden } }
  for role, layer in pairs({
    attentionNorm = block.modules[1],
    qkv = attention[1],
    mix = attention[2],
    queryNorm = attention[3],
    keyNorm = attention[4],
    feedForwardNorm = block.modules[3],
    up = feedForward[1],
    down = feedForward[3],
  }) do
    local transposed = family.transposed and layer.weight and layer.weight:dim() == 2 or nil
    named[layer] = family.layers[role]
      and partsOf(family.layers[role], prefix, rows[role], transposed)
  end
end

---The names that a family has for the layers of a model's body, and for a decoder's output layer.
---@param model nn.Module
---@param family gt.pretrained.Family
---@param prefix string
---@return table<nn.Module, nn.Part[]>
function transformer.names(model, family, prefix)
  local isGPT = torch.isTypeOf(model, "gt.nn.GPT")
  local body, named, depth, roles = (isGPT and model:get(1) or model).modules, {}, 0, {}
  for _, module in ipairs(body) do
    local class, inner = torch.type(module), module.modules
    if class == "gt.nn.TransformerBlock" then
      nameBlock(
        named,
        family,
        module,
        prefix .. string.format(family.layers.block --[[@as string]], depth)
      )
      depth = depth + 1
    elseif class == "gt.nn.TextEmbedding" then
      roles.tokens, roles.positions, roles.types = inner[1], inner[2], inner[3]
    elseif class == "gt.nn.PatchEmbedding" then
      roles.patches, roles.classToken, roles.positions = inner[1], inner[2], inner[3]
    elseif class == "gt.nn.Embedding" or class == "gt.nn.PositionEmbedding" then
      roles[class == "gt.nn.Embedding" and "tokens" or "positions"] = module
    elseif class:find("^gt%.nn%..*Norm$") then
      local role = depth == 0 and "embeddingNorm" or "finalNorm"
      roles[role] = roles[role] or module
    end
  end
  for role, layer in pairs(roles) do
    named[layer] = family.layers[role] and partsOf(family.layers[role], prefix)
  end
  if roles.patches then
    local width, side = roles.patches.weight:size(1), body[1].patch
    named[roles.patches][1].shape = { width, body[1].imageSize[1], side, side }
    for _, layer in ipairs({ roles.classToken, roles.positions }) do
      named[layer][1].shape, named[layer][1].bare = { 1, -1, width }, true
    end
  end
  if isGPT then
    named[model:get(2)] = { { name = "lm_head" } }
  end
  return named
end

---@param family gt.pretrained.Family
---@param head string
---@return string prefix of the names of the body's weights
function transformer.prefix(family, head)
  return (head == "none" or head == "sentence") and "" or family.prefix
end

---The model, with no weights drawn.
---@param family gt.pretrained.Family
---@param options table from configuration.read
---@param head string
---@param place string
---@return nn.Module
function transformer.build(family, options, head, place)
  if head == "maskedLM" and not options.tied then
    errors.raise(
      "%s: tie_word_embeddings = false is not implemented for a masked language model",
      place
    )
  end
  local model = family.kind == "decoder" and buildDecoder(options, head)
    or buildEncoder(family, options)
  for layer, parts in pairs(transformer.names(model, family, transformer.prefix(family, head))) do
    layer.savedAs = parts
  end
  heads.add(model, family, head, options, model:findModules("gt.nn.Embedding")[1])
  return model
end

return transformer
