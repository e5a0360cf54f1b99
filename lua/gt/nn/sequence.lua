-- What layers over batch x positions x features inputs share: the padding mask and the positions
-- that are in force, and counting through a cache.
--
-- While a cache is set, a layer's `past` counts the positions that its earlier calls have had. Its
-- kernels get that count from the device, so that every token of a text launches the same.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")
local torch = require("torch")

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

---@type table<table, boolean> by a tensor's class
local isCuda = setmetatable({}, {
  __index = function(known, class)
    known[class] = class.__typename:find("Cuda", 1, true) ~= nil
    return known[class]
  end,
})

---@param tensor torch.Tensor
---@return integer device 0 for the CPU
function sequence.deviceOf(tensor)
  return isCuda[debug.getmetatable(tensor)] and tensor:getDevice() or 0
end

-- ---- What is in force ----

---@class gt.nn.Scope
---@field mask? torch.Tensor batch x positions; 0 marks padding
---@field positions? torch.Tensor batch x positions, counted from 1

---@type table the innermost gt.nn.Scope
local scope = {}

local Scope = {
  __close = function(self)
    scope = self.outer
  end,
}

---Until the result is closed, the layers that run get this mask and these positions, however deep
---in other containers they are. What is left out stays as it was.
---@param given gt.nn.Scope
---@return table guard
function sequence.enter(given)
  for _, name in ipairs({ "mask", "positions" }) do
    if given[name] then
      check.tensor("the " .. name, given[name])
    end
  end
  local mask, positions = given.mask or scope.mask, given.positions or scope.positions
  scope = setmetatable({ mask = mask, positions = positions, outer = scope }, Scope)
  return scope
end

---@param layer nn.Module
---@param input torch.Tensor
---@return torch.Tensor? mask beside the input
function sequence.mask(layer, input)
  local given = scope.mask
  if given and given:dim() > 0 and sequence.deviceOf(given) ~= sequence.deviceOf(input) then
    -- This spares the later layers the transfer, each of which would launch the queue.
    local floats = scratch.wide(layer, "givenMask", input)
    scope.mask = scratch.resize(floats, given:size():totable(), input):copy(given)
  end
  return scope.mask
end

---@return boolean
function sequence.hasPositions()
  return scope.positions ~= nil
end

-- ---- Caches ----

-- The tensors are kept here and not in the layers, where converting a model would round them.
---@type table<table, table> by the `counter` of some layers
local counters = setmetatable({}, { __mode = "k" })

---@param layer nn.Module
---@param capacity? integer
---@param counter? table shared by the layers of a model, which then count on the device only once
function sequence.setCache(layer, capacity, counter)
  layer.capacity, layer.past = capacity, capacity and 0
  layer.counter = capacity and (counter or {})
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

---Where the input's positions go in the cache, as longs beside it.
---@param layer nn.Module
---@param input torch.Tensor
---@return torch.Tensor places 1 x positions, counted from 1
---@return torch.Tensor used the last of them, as a vector of one element
function sequence.places(layer, input)
  local counter, past, count = counters[layer.counter] or {}, layer.past, input:size(2)
  counters[layer.counter] = counter
  local device = sequence.deviceOf(input)
  if counter.count ~= count or counter.device ~= device then
    local places = scratch.resize(scratch.longs({}, "places", input), { count }, input)
    counter.places, counter.used = places:view(1, count), places:narrow(1, count, 1)
    counter.count, counter.device = count, device
    places:range(past + 1, past + count)
  elseif counter.past ~= past then
    counter.places:add(past - counter.past)
  end
  counter.past = past
  return counter.places, counter.used
end

---@param layer nn.Module
---@param input torch.Tensor
---@return torch.Tensor? positions longs beside the input, for each sample or for all; nil if they
---simply count from 1
function sequence.positions(layer, input)
  local given = scope.positions
  if not given then
    return layer.past and (sequence.places(layer, input))
  elseif given:dim() ~= 2 or given:size(1) ~= input:size(1) or given:size(2) ~= input:size(2) then
    local message = "expected %dx%d positions, got %s"
    errors.raise(message, input:size(1), input:size(2), errors.describe(given))
  end
  if precision.exactUpTo[debug.getmetatable(given)] then -- the largest may have been rounded down
    precision.checkIds("positions", given, math.floor(given:max()) + 1)
  end
  local longs = scratch.longs(layer, "givenPositions", input)
  if
    torch.type(given) == torch.type(longs)
    and sequence.deviceOf(given) == sequence.deviceOf(input)
  then
    return given
  end
  scope.positions = scratch.resize(longs, given:size():totable(), input):copy(given)
  return scope.positions -- which spares the later layers that copy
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

-- ---- Inputs that are tables ----

---Reads a tensor, or a table whose entries come in the order of `names` or under them.
---@param input any
---@param names string[] the first is needed
---@return table<string, torch.Tensor> parts by name
function sequence.unpack(input, names)
  if type(input) ~= "table" then
    return { [names[1]] = input }
  end
  local parts = {}
  for key, entry in pairs(input) do
    local name = names[key] or key
    if parts[name] or not require("pl.tablex").find(names, name) then
      local message = "expected a table of %s, in that order or by name, got the key %s"
      errors.raise(message, table.concat(names, ", "), key)
    end
    check.tensor("the " .. name, entry)
    parts[name] = entry
  end
  return parts
end

---The gradient of such an input.
---@param layer nn.Module owns the zeros, which are for the parts that have no gradient
---@param input any
---@param names string[]
---@param gradients table<string, torch.Tensor> by name
---@return any gradInput
function sequence.pack(layer, input, names, gradients)
  if type(input) ~= "table" then
    return gradients[names[1]]
  end
  local gradInput = {}
  for key, entry in pairs(input) do
    local name = names[key] or key
    gradInput[key] =
      scratch.zeros(gradients[name] or scratch.like(layer, name .. "Zeros", entry), entry)
  end
  return gradInput
end

return sequence
