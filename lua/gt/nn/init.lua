-- gt.nn: the layers that came after Torch7. Each class has a file of its own, which is loaded when
-- the class is first named.

local errors = require("gtrun.base.errors")
local torch = require("torch")
require("nn")

local ipairs, next, rawget, require, setmetatable = ipairs, next, rawget, require, setmetatable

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
  model:apply(function(module)
    if module.setCache then
      module:setCache(capacity)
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

---@type table<string, string> class -> the module that defines it
local LAZY = { GELU = "gt.nn.activations", SiLU = "gt.nn.activations" }
for name in
  ([[
    Composite Embedding FeedForward GPT Gated GroupNorm LayerNorm Linear LinearCrossEntropy
    MultiHeadAttention PositionEmbedding RMSNorm Rotary TransformerBlock
  ]]):gmatch("%S+")
do
  LAZY[name] = "gt.nn." .. name
end

require("gt").nn = layers
return setmetatable(layers, {
  __index = function(_, name)
    if LAZY[name] then
      require(LAZY[name])
      return rawget(layers, name)
    end
  end,
  __pairs = function()
    for _, module in next, LAZY do
      require(module)
    end
    return next, layers, nil
  end,
})
