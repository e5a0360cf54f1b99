-- What follows a transformer's last block: a classifier, a language model's output layer, or the
-- pooling of a sentence-transformers model.

local configuration = require("gt.pretrained.configuration")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local layers, nn = require("gt.nn"), require("nn")
local source = require("gt.pretrained.source")
local text = require("gt.pretrained.text")

local heads = {}

---By the option `head`, how the name of its class in transformers ends.
local CLASSES = {
  causalLM = "ForCausalLM",
  maskedLM = "ForMaskedLM",
  sequence = "ForSequenceClassification",
  token = "ForTokenClassification",
  span = "ForQuestionAnswering",
  none = "Model",
  sentence = "Model",
}
local IRREGULAR = {
  GPT2ForCausalLM = "GPT2LMHeadModel",
  ViTForSequenceClassification = "ViTForImageClassification",
}

heads.KIND = fields.oneOf("none", "causalLM", "maskedLM", "sequence", "token", "span", "sentence")

---@type table<string, boolean> those that end in a layer with an output for each class
heads.CLASSIFY = { sequence = true, token = true, span = true }

---@param family gt.pretrained.Family
---@param head string
---@return string class in transformers
function heads.className(family, head)
  local name = family.class .. CLASSES[head]
  return IRREGULAR[name] or name
end

---@param family gt.pretrained.Family
---@param config table
---@param place string
---@return string? head that the model was saved with, if it is a classifier
function heads.savedClassifier(family, config, place)
  local class =
    fields.one(place, "architectures", fields.list(fields.text), config.architectures or {})[1]
  for head in pairs(heads.CLASSIFY) do
    if class == heads.className(family, head) then
      return head
    end
  end
end

---Each makes a layer from the model's options, and its embedding of tokens.
---@type table<string, fun(options: table, embedding: nn.Module): nn.Module?>
local LAYERS = {
  first = function()
    return layers.Pooling("first")
  end,
  last = function()
    return layers.Pooling("last")
  end,
  square = function(options)
    return layers.Linear(options.width, options.width)
  end,
  classes = function(options)
    return layers.Linear(options.width, options.classes)
  end,
  unbiased = function(options)
    return layers.Linear(options.width, options.classes, false)
  end,
  words = function(options, embedding)
    local layer = layers.Linear(1, options.vocabulary)
    layer.weight, layer.gradWeight = embedding.weight, embedding.gradWeight
    return layer
  end,
  norm = function(options)
    return layers.LayerNorm(options.width, options.epsilon)
  end,
  dropout = function(options)
    local rate = options.headDropout or options.dropout
    return rate > 0 and nn.Dropout(rate) or nil
  end,
  activation = function(options)
    return configuration.activation(options.activation)
  end,
  gelu = function()
    return layers.GELU()
  end,
  tanh = function()
    return nn.Tanh()
  end,
}

---Adds a head's layers to an encoder, and names them.
---@param model nn.Container
---@param family gt.pretrained.Family
---@param head string
---@param options table
---@param embedding nn.Module
function heads.add(model, family, head, options, embedding)
  for _, described in ipairs(family.heads[head] or {}) do
    local layer = LAYERS[described[1]](options, embedding)
    if layer and described[2] then
      layer.savedAs = { { name = (described.base and family.prefix or "") .. described[2] } }
      layer.forTask = heads.CLASSIFY[head] and not described.base or nil
    end
    if layer then
      model:add(layer)
    end
  end
end

-- ---- sentence-transformers ----

---The modes of gt.nn.Pooling, in the order in which sentence-transformers joins them, with its two
---names for each.
local POOLINGS = {
  { "first", "cls", "pooling_mode_cls_token" },
  { "max", "max", "pooling_mode_max_tokens" },
  { "mean", "mean", "pooling_mode_mean_tokens" },
  { "rootMean", "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens" },
  { "weightedMean", "weightedmean", "pooling_mode_weightedmean_tokens" },
  { "last", "lasttoken", "pooling_mode_lasttoken" },
}
local HINT = '; with head = "none" the model gives its hidden states'

---@class gt.pretrained.Sentences
---@field modes string[] of gt.nn.Pooling
---@field normalized boolean
---@field files table<string, string> the texts that say so, by name

---@param place string
---@param config table
---@return string[] modes
local function poolingModes(place, config)
  local modes, named = {}, config.pooling_mode
  fields.pick(place, config, { include_prompt = { fields.oneOf(true), true } })
  for _, name in ipairs(type(named) == "table" and named or { named }) do
    local known = require("pl.tablex").find_if(POOLINGS, function(pooling)
      return pooling[2] == name
    end)
    modes[#modes + 1] = known and POOLINGS[known][1]
      or errors.raise("%s: the pooling_mode %s is not implemented", place, fields.show(name))
  end
  for _, pooling in ipairs(named and {} or POOLINGS) do
    modes[#modes + 1] = config[pooling[3]] == true and pooling[1] or nil
  end
  return modes[1] and modes or errors.raise("%s names no pooling_mode", place)
end

---@param from gt.pretrained.Source
---@return gt.pretrained.Sentences? sentences nil if the model has no modules.json
function heads.readSentences(from)
  local result = { files = {}, normalized = false }
  ---@return any parsed
  ---@return string place
  local function read(name, optional)
    local path = optional and source.optional(from, name)
      or not optional and source.need(from, name)
    result.files[name] = path and text.read(from.op, path) or nil
    return path and text.parseJson(from.op, path, result.files[name], name == "modules.json"),
      ("%s: %s"):format(from.op, path)
  end
  local modules, place = read("modules.json", true)
  if not modules then
    return nil
  end
  for i, module in ipairs(fields.one(place, "it", fields.list(fields.table), modules)) do
    module = fields.pick(place, module, { type = { fields.text }, path = { fields.text, "" } })
    local class = module.type:match("^sentence_transformers%..*%.(%w+)$")
    if class ~= ({ "Transformer", "Pooling", "Normalize" })[i] or i == 1 and module.path ~= "" then
      errors.raise("%s: the module %s is not implemented%s", place, module.type, HINT)
    elseif class == "Pooling" then
      local name = fields.one(place, "the path", source.RELATIVE, module.path) .. "/config.json"
      local config, where = read(name)
      result.modes = poolingModes(where, config)
    end
    result.normalized = class == "Normalize"
  end
  read("sentence_bert_config.json", true) -- the tokenizer's concern, but it is saved with these
  local general, where = read("config_sentence_transformers.json", true)
  if general and general.default_prompt_name then
    errors.raise("%s: a default_prompt_name is not implemented%s", where, HINT)
  end
  return result.modes and result or nil
end

---@param model gt.nn.Encoder
---@param sentences gt.pretrained.Sentences
function heads.addSentences(model, sentences)
  local joined = nn.Concat(2)
  for _, mode in ipairs(sentences.modes) do
    joined:add(layers.Pooling(mode))
  end
  model:add(joined:size() > 1 and joined or joined:get(1))
  if sentences.normalized then
    model:add(nn.Normalize(2, 1e-24))
  end
end

return heads
