-- What layers over batch x positions x features inputs share. While a cache is set, such a layer's
-- `past` counts the positions that earlier calls have had.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")

local sequence = {}

---@param input any
---@param features? integer
function sequence.check(input, features)
  check.tensor("input", input)
  if input:dim() ~= 3 or input:size(3) ~= (features or input:size(3)) then
    errors.raise(
      "expected batch x positions x %s, got %s",
      features or "features",
      errors.describe(input)
    )
  end
end

---@param layer nn.Module
---@param capacity? integer
function sequence.setCache(layer, capacity)
  layer.capacity, layer.past = capacity, capacity and 0
end

---Refuses what attention's cache would, so that a layer before it does not count those positions.
---@param layer nn.Module
---@param input torch.Tensor
function sequence.checkRoom(layer, input)
  local past = layer.past
  if not past then
    return
  elseif past == 0 then
    layer.batch = input:size(1)
  end
  if input:size(1) ~= layer.batch then
    errors.raise("the cache is for a batch of %d, got %s", layer.batch, errors.describe(input))
  elseif past + input:size(2) > layer.capacity then
    errors.raise(
      "the cache has room for %d positions and holds %d, so %d more do not fit",
      layer.capacity,
      past,
      input:size(2)
    )
  end
end

---@param layer nn.Module
---@param input torch.Tensor
function sequence.advance(layer, input)
  layer.past = layer.past and layer.past + input:size(2)
end

---@param layer nn.Module
function sequence.checkUncached(layer)
  if layer.past then
    errors.raise("backward cannot go through a cache; call gt.nn.setCache(model, nil) first")
  end
end

return sequence
