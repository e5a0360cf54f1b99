-- The keys and values that an attention layer keeps while gt.nn.setCache is on. They are in its
-- scratch: `cache`, batch x capacity x (key heads, then value heads) x features, and, once any
-- position has been masked, `hidden`, the bias of each key.

local attending = require("gt.nn.attending")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local rotation = require("gt.nn.rotation")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

local keyCache = {}

---@param layer gt.nn.MultiHeadAttention
function keyCache.free(layer)
  local own = layer._scratch or {}
  own.cache, own.cachedKeys, own.cachedValues, own.hidden = nil, nil, nil, nil
end

---@param layer gt.nn.MultiHeadAttention
---@param key torch.Tensor
local function start(layer, key)
  local heads = key:size(3)
  local sizes = { key:size(1), layer.capacity, 2 * heads, key:size(4) }
  local cache, own = scratch.resize(scratch.like(layer, "cache", key), sizes, key), layer._scratch
  own.cachedKeys, own.cachedValues = cache:narrow(3, 1, heads), cache:narrow(3, heads + 1, heads)
  own.hidden = nil
end

---@param layer gt.nn.MultiHeadAttention
---@param key torch.Tensor
---@param mask torch.Tensor of the new positions
local function hide(layer, key, mask)
  attending.checkMask(mask, key:size(1), key:size(2))
  local hidden = scratch.wide(layer, "hidden", key)
  if hidden:dim() == 0 then
    scratch.resize(hidden, { key:size(1), 1, 1, layer.capacity }, key):zero()
  end
  attending.hide(hidden:narrow(4, layer.past + 1, key:size(2)), mask)
end

---Gives the new queries and keys their positions, and keeps the keys and values.
---@param layer gt.nn.MultiHeadAttention
---@param heads gt.nn.Heads
---@param mask? torch.Tensor
---@param positions? torch.Tensor
---@return torch.Tensor used the count of keys, on their device
function keyCache.append(layer, heads, mask, positions)
  local own, query, key = layer._scratch, heads.query, heads.key
  if layer.past == 0 then
    start(layer, key)
  elseif not own.cache then
    errors.raise("the cache was cleared; call gt.nn.setCache to start again")
  end
  if mask then
    hide(layer, key, mask)
  end
  local _, used = sequence.places(layer, query)
  local frequencies = layer.rotary and rotation.frequencies(layer.rotary, query)
  local gain, turned = frequencies and layer.rotary.gain, frequencies and layer.keyHeads or 0
  if heads.packed then
    turned = frequencies and layer.heads + turned or 0
    kernels.append(own.cache, heads.packed, used, turned, frequencies, positions, gain)
    return used
  elseif frequencies then
    kernels.rotary(query, layer.heads, frequencies, positions, gain, false)
  end
  kernels.append(own.cachedKeys, key, used, turned, frequencies, positions, gain)
  kernels.append(own.cachedValues, heads.value, used)
  return used
end

---Attends to all that has been appended.
---@param layer gt.nn.MultiHeadAttention
---@param output torch.Tensor
---@param query torch.Tensor
---@param dropout number
---@param used torch.Tensor
function keyCache.attend(layer, output, query, dropout, used)
  local own = layer._scratch
  kernels.attention(
    output,
    nil,
    query,
    own.cachedKeys,
    own.cachedValues,
    own.hidden,
    layer.causal,
    layer.window or 0,
    layer.scale or layer.headSize ^ -0.5,
    dropout,
    used
  )
end

return keyCache
