-- The families of transformers. Each is a table that says which option of gt.nn's blocks each setting
-- of its config.json gives, and what its files call each layer.

local fields = require("gtrun.base.fields")

---The options that a setting gives, its kind, and transformers' default.
---@alias gt.pretrained.Setting { [1]: string, [2]: gt.fields.Kind, [3]: any }

---A layer of a head: its kind, from heads.lua, and its name. One of the `base` has the prefix.
---@alias gt.pretrained.HeadLayer { [1]: string, [2]: string?, base: boolean? }

---@class gt.pretrained.Family
---@field class string starts the names of its classes in transformers
---@field kind "decoder"|"text"|"vision" which embedding it has
---@field prefix string of the weights' names, in a model with a head
---@field settings table<string, gt.pretrained.Setting>
---@field fixed table<string, any> options that it always has
---@field only? table<string, any> settings of which only this value is implemented
---@field dropouts string[] the options that `dropout` sets
---@field layers table<string, string|string[]> by role; a list for one that holds several
---@field heads table<string, gt.pretrained.HeadLayer[]> by the option `head`
---@field idle? string[] patterns of weights that hold nothing learnt
---@field transposed? boolean the matrices of its blocks are saved as inputs x outputs
---@field windows? "all"|"some" which of its blocks may have a sliding window
---@field aliases? string[][] patterns of other names that its weights go by, and the usual ones
---@field inMemory? string[][] parts of its names, and what transformers 5 calls them after loading,
---which is what peft's files have

local COUNT, FLAG, POSITIVE = fields.whole(1), fields.flag, fields.positive
local RATE = require("gt.nn.options").feedForward.dropout[1]
local ACTIVATION =
  fields.oneOf("gelu", "gelu_new", "gelu_pytorch_tanh", "gelu_fast", "silu", "swish", "relu")

---@param base table
---@param changes table false takes a setting away
---@return table copy in which `settings`, `fixed`, `layers` and `heads` are changed entry by entry
local function like(base, changes)
  local copy = require("pl.tablex").union(base, changes)
  for _, group in ipairs({ "settings", "fixed", "layers", "heads" }) do
    copy[group] = require("pl.tablex").union(base[group], changes[group] or {})
  end
  for name, setting in pairs(copy.settings) do
    copy.settings[name] = setting or nil
  end
  return copy
end

---@type table<string, gt.pretrained.Family> by model_type
local families = {}

families.gpt2 = {
  class = "GPT2",
  kind = "decoder",
  prefix = "transformer.",
  settings = {
    vocab_size = { "vocabulary", COUNT, 50257 },
    n_positions = { "context", COUNT, 1024 },
    n_embd = { "width", COUNT, 768 },
    n_head = { "heads", COUNT, 12 },
    n_layer = { "depth", COUNT, 12 },
    n_inner = { "hidden", COUNT },
    layer_norm_epsilon = { "epsilon", POSITIVE, 1e-5 },
    tie_word_embeddings = { "tied", FLAG, true },
    activation_function = {
      "activation",
      fields.oneOf("gelu_new", "gelu_pytorch_tanh", "gelu_fast"),
      "gelu_new",
    },
  },
  fixed = {},
  only = {
    scale_attn_weights = true,
    scale_attn_by_inverse_layer_idx = false,
    add_cross_attention = false,
  },
  dropouts = { "dropout" },
  transposed = true,
  layers = {
    tokens = "wte",
    positions = "wpe",
    block = "h.%d.",
    attentionNorm = "ln_1",
    qkv = "attn.c_attn",
    mix = "attn.c_proj",
    feedForwardNorm = "ln_2",
    up = "mlp.c_fc",
    down = "mlp.c_proj",
    finalNorm = "ln_f",
  },
  heads = { causalLM = {}, sequence = { { "last" }, { "unbiased", "score" } } },
  idle = { "%.attn%.bias$", "%.attn%.masked_bias$" }, -- the causal mask
}

families.llama = {
  class = "Llama",
  kind = "decoder",
  prefix = "model.",
  settings = {
    vocab_size = { "vocabulary", COUNT, 32000 },
    max_position_embeddings = { "context", COUNT, 2048 },
    hidden_size = { "width", COUNT, 4096 },
    intermediate_size = { "hidden", COUNT, 11008 },
    num_hidden_layers = { "depth", COUNT, 32 },
    num_attention_heads = { "heads", COUNT, 32 },
    num_key_value_heads = { "keyHeads", COUNT },
    head_dim = { "headSize", COUNT },
    rms_norm_eps = { "epsilon", POSITIVE, 1e-6 },
    tie_word_embeddings = { "tied", FLAG, false },
    hidden_act = { "activation", ACTIVATION, "silu" },
    attention_dropout = { "attentionDropout", RATE, 0.0 },
    attention_bias = { "qkvBias outputBias", FLAG, false },
    mlp_bias = { "feedForwardBias", FLAG, false },
    pad_token_id = { "paddingId", fields.whole() },
  },
  fixed = { norm = "rms", gated = true, bias = false, rotary = true },
  only = { partial_rotary_factor = 1 },
  dropouts = { "attentionDropout" },
  layers = {
    tokens = "embed_tokens",
    block = "layers.%d.",
    attentionNorm = "input_layernorm",
    qkv = { "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj" },
    mix = "self_attn.o_proj",
    feedForwardNorm = "post_attention_layernorm",
    up = { "mlp.gate_proj", "mlp.up_proj" },
    down = "mlp.down_proj",
    finalNorm = "norm",
  },
  heads = families.gpt2.heads,
  idle = { "rotary_emb%.inv_freq$" },
}

families.mistral = like(families.llama, {
  class = "Mistral",
  windows = "all",
  settings = {
    max_position_embeddings = { "context", COUNT, 131072 },
    intermediate_size = { "hidden", COUNT, 14336 },
    num_key_value_heads = { "keyHeads", COUNT, 8 },
    attention_bias = false,
    mlp_bias = false,
  },
})

families.qwen2 = like(families.mistral, {
  class = "Qwen2",
  windows = "some",
  settings = {
    vocab_size = { "vocabulary", COUNT, 151936 },
    max_position_embeddings = { "context", COUNT, 32768 },
    intermediate_size = { "hidden", COUNT, 22016 },
    num_key_value_heads = { "keyHeads", COUNT, 32 },
  },
  fixed = { qkvBias = true },
})

families.qwen3 = like(families.qwen2, {
  class = "Qwen3",
  settings = {
    head_dim = { "headSize", COUNT, 128 },
    attention_bias = families.llama.settings.attention_bias,
  },
  fixed = { headNorm = true },
  layers = { queryNorm = "self_attn.q_norm", keyNorm = "self_attn.k_norm" },
})

local OF_ENCODERS = {
  settings = {
    hidden_size = { "width", COUNT, 768 },
    intermediate_size = { "hidden", COUNT, 3072 },
    num_hidden_layers = { "depth", COUNT, 12 },
    num_attention_heads = { "heads", COUNT, 12 },
    layer_norm_eps = { "epsilon", POSITIVE, 1e-12 },
    hidden_act = { "activation", ACTIVATION, "gelu" },
  },
  fixed = {},
  dropouts = { "dropout", "attentionDropout", "headDropout" },
  layers = {
    block = "encoder.layer.%d.",
    mix = "attention.output.dense",
    up = "intermediate.dense",
    down = "output.dense",
  },
  heads = {},
}

families.bert = like(OF_ENCODERS, {
  class = "Bert",
  kind = "text",
  prefix = "bert.",
  settings = {
    vocab_size = { "vocabulary", COUNT, 30522 },
    max_position_embeddings = { "context", COUNT, 512 },
    type_vocab_size = { "types", COUNT, 2 },
    pad_token_id = { "paddingId", fields.whole(0), 0 },
    hidden_dropout_prob = { "dropout", RATE, 0.1 },
    attention_probs_dropout_prob = { "attentionDropout", RATE, 0.1 },
    classifier_dropout = { "headDropout", RATE },
    tie_word_embeddings = { "tied", FLAG, true },
  },
  fixed = { postNorm = true },
  only = { position_embedding_type = "absolute", is_decoder = false, add_cross_attention = false },
  layers = {
    tokens = "embeddings.word_embeddings",
    positions = "embeddings.position_embeddings",
    types = "embeddings.token_type_embeddings",
    embeddingNorm = "embeddings.LayerNorm",
    qkv = { "attention.self.query", "attention.self.key", "attention.self.value" },
    attentionNorm = "attention.output.LayerNorm",
    feedForwardNorm = "output.LayerNorm",
  },
  heads = {
    sequence = {
      { "first" },
      { "square", "pooler.dense", base = true },
      { "tanh" },
      { "dropout" },
      { "classes", "classifier" },
    },
    token = { { "dropout" }, { "classes", "classifier" } },
    span = { { "classes", "qa_outputs" } },
    maskedLM = {
      { "square", "cls.predictions.transform.dense" },
      { "activation" },
      { "norm", "cls.predictions.transform.LayerNorm" },
      { "words", "cls.predictions" },
    },
  },
  idle = { "embeddings%.position_ids$", "embeddings%.token_type_ids$" },
  aliases = {
    { "LayerNorm%.gamma$", "LayerNorm.weight" },
    { "LayerNorm%.beta$", "LayerNorm.bias" },
    { "%.decoder%.(%a+)$", ".%1" },
  },
})

families.roberta = like(families.bert, {
  class = "Roberta",
  prefix = "roberta.",
  settings = {
    vocab_size = { "vocabulary", COUNT, 50265 },
    pad_token_id = { "paddingId", fields.whole(0), 1 },
  },
  fixed = { skipsPadding = true },
  heads = {
    sequence = {
      { "first" },
      { "dropout" },
      { "square", "classifier.dense" },
      { "tanh" },
      { "dropout" },
      { "classes", "classifier.out_proj" },
    },
    maskedLM = {
      { "square", "lm_head.dense" },
      { "gelu" },
      { "norm", "lm_head.layer_norm" },
      { "words", "lm_head" },
    },
  },
})

families.vit = like(OF_ENCODERS, {
  class = "ViT",
  kind = "vision",
  prefix = "vit.",
  settings = {
    image_size = { "imageSize", fields.either(COUNT, fields.list(COUNT, 2)), 224 },
    patch_size = { "patch", COUNT, 16 },
    num_channels = { "planes", COUNT, 3 },
    qkv_bias = { "qkvBias", FLAG, true },
    hidden_dropout_prob = { "dropout", RATE, 0.0 },
    attention_probs_dropout_prob = { "attentionDropout", RATE, 0.0 },
  },
  layers = {
    patches = "embeddings.patch_embeddings.projection",
    classToken = "embeddings.cls_token",
    positions = "embeddings.position_embeddings",
    attentionNorm = "layernorm_before",
    qkv = { "attention.attention.query", "attention.attention.key", "attention.attention.value" },
    feedForwardNorm = "layernorm_after",
    finalNorm = "layernorm",
  },
  heads = { sequence = { { "first" }, { "classes", "classifier" } } },
  inMemory = {
    { "encoder.layer.", "layers." },
    { "attention.query", "q_proj" },
    { "attention.key", "k_proj" },
    { "attention.value", "v_proj" },
    { "attention.output.dense", "attention.o_proj" },
    { "intermediate.dense", "mlp.fc1" },
    { "output.dense", "mlp.fc2" },
  },
})

return families
