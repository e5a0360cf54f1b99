-- Makers of functions that change samples.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local ipairs, pairs, type = ipairs, pairs, type

local transform = {}

---@param value any
---@return any value
function transform.identity(value)
  return value
end

---@param steps table<integer, function> may have gaps
---@return fun(value: any): any composed applies them in order
function transform.compose(steps)
  local places = {}
  for place, step in pairs(steps) do
    if type(place) ~= "number" or type(step) ~= "function" then
      errors.raise("transform.compose: expected a list of functions, got %s", errors.describe(step))
    end
    places[#places + 1] = place
  end
  table.sort(places)
  return function(value)
    for _, place in ipairs(places) do
      value = steps[place](value)
    end
    return value
  end
end

---@param values any[]
---@return any merged tensors along a new first dimension; anything else stays a list
local function stack(values)
  local first = values[1]
  if not torch.isTensor(first) then
    return values
  end
  local batch = first.new(#values, table.unpack(first:size():totable()))
  for i, value in ipairs(values) do
    batch:narrow(1, i, 1):copy(value)
  end
  return batch
end

---@param merge? fun(values: any[]): any joins the values of one field
---@return fun(samples: table[]): table batcher
function transform.makebatch(merge)
  return function(samples)
    local batch = {}
    for key in pairs(samples[1] or {}) do
      local values = {}
      for i, sample in ipairs(samples) do
        values[i] = sample[key]
      end
      batch[key] = (merge or stack)(values)
    end
    return batch
  end
end

return transform
