-- gt.nn: the layers that came after Torch7. Each class has a file of its own, which is loaded when
-- the class is first named.

local errors = require("gtrun.base.errors")
local lazy = require("gtrun.base.lazy")
local torch = require("torch")
require("nn")

local ipairs, require = ipairs, require

---@class gt.nn
---@field [string] any
local layers = {}

---@param op string
---@param model any
local function checkModel(op, model)
  if not torch.isTypeOf(model, "nn.Module") then
    errors.raise("%s: expected a module, got %s", op, errors.describe(model))
  end
end

---Starts a sequence, which each forward then continues: attention keeps its keys and values, and
---positions go on counting.
---@param model nn.Module
---@param capacity? integer the most positions that it will reach; nil ends caching
function layers.setCache(model, capacity)
  checkModel("setCache", model)
  capacity = capacity and require("nn.internal.check").size("the cache's capacity", capacity) or nil
  local counter = {}
  model:apply(function(module)
    if module.setCache then
      module:setCache(capacity, counter)
    end
  end)
end

---@param model nn.Module
---@return torch.Tensor[] parameters those of one dimension: biases, and the gains of norms
function layers.vectors(model)
  checkModel("vectors", model)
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
return lazy.install(layers, lazy.all("gt.nn.LoRA", "LoRA addLoRA mergeLoRA", homes))
