-- gt.nn: transformers, and other layers that came after Torch7.
--
-- Each class has a file of its own, and loads when it is first named.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local lazy = require("gtrun.base.lazy")
require("nn")

local ipairs, require = ipairs, require

---@class gt.nn
---@field [string] any
local layers = {}

---Starts a sequence, which each forward then continues: attention keeps its keys and values, and
---positions go on counting.
---@param model nn.Module
---@param capacity? integer the most positions that it will reach; nil ends caching
function layers.setCache(model, capacity)
  check.model("setCache", model)
  capacity = capacity and check.size("the cache's capacity", capacity) or nil
  local counter = {}
  model:apply(function(module)
    if module.setCache then
      module:setCache(capacity, counter)
    end
  end)
end

---Lists a model's parameters of one dimension, which are its biases and the gains of its norms.
---They are the ones that usually get no weight decay.
---@param model nn.Module
---@return torch.Tensor[] parameters
function layers.vectors(model)
  check.model("vectors", model)
  local vectors = {}
  for _, parameter in ipairs(model:parameters() or {}) do
    vectors[#vectors + 1] = parameter:dim() == 1 and parameter or nil
  end
  return vectors
end

local CLASSES = [[
  Composite Embedding Encoder FeedForward Function GPT Gated GroupNorm LayerNorm Linear LinearCrossEntropy
  Masked MultiHeadAttention PatchEmbedding Pooling PositionEmbedding RMSNorm Rotary TextEmbedding
  TransformerBlock generate
]]

local homes = lazy.each("gt.nn.", CLASSES, lazy.all("gt.nn.activations", "GELU SiLU"))

require("gt").nn = layers
return lazy.install(
  fields.strictAll("", layers),
  lazy.all("gt.nn.LoRA", "LoRA addLoRA mergeLoRA", homes)
)
