-- Frozen parameters. A layer's `frozen` is the set of its fields that do not learn. `parameters`
-- leaves them out, so no optimiser sees them; and their gradients are dropped, which makes the
-- layer skip the work of filling them.

local errors = require("gtrun.base.errors")
local flat = require("gtrun.base.flat")
local naming = require("nn.internal.naming")
local stock = require("gtrun.base.stock")

local freezing = {}

local GRADIENTS = { weight = "gradWeight", bias = "gradBias" }

---Bundled layers do nothing for their parameters once these have no gradients, and those with
---`optionalGradients` do without any one. Others go on filling a gradient that nobody reads.
---@param module nn.Module
---@return boolean
local function doesWithout(module)
  local frozen = module.frozen
  local whole = (frozen.weight or not module.weight) and (frozen.bias or not module.bias)
  return (whole or module.optionalGradients) and stock.functions[module.accGradParameters]
end

---@param module nn.Module
---@param changes table<string, boolean> by field, whether it is to be frozen
---@param gradients table<string, torch.Tensor> by their parameter's memory, so that ties hold
local function change(module, changes, gradients)
  local frozen = require("pl.tablex").union(module.frozen or {}, {})
  for field, freezes in pairs(changes) do
    frozen[field] = freezes or nil
  end
  module.frozen = next(frozen) and frozen or nil
  if module.dropMargin and not frozen.weight then
    module:dropMargin() -- a gt.nn.LoRA's
  end
  for field, gradient in pairs(GRADIENTS) do
    local parameter = module[field]
    if frozen[field] and doesWithout(module) then
      module[gradient] = nil
    elseif parameter and (changes[field] ~= nil or frozen[field] or not module[gradient]) then
      -- A new one, since the old may lie in the flat gradients, or hold sums from before.
      local memory = naming.memoryOf(parameter)
      gradients[memory] = gradients[memory] or parameter.new():resizeAs(parameter):zero()
      module[gradient] = gradients[memory]
    end
  end
end

---Freezes all of one layer, as it is being built.
---@param module nn.Module
function freezing.layer(module)
  change(module, { weight = module.weight and true, bias = module.bias and true }, {})
end

---@param op string
---@param entries nn.Named[]
---@param patterns string[] none matches all
---@return table<string, string> chosen by a parameter's memory, a name of it that matches
local function choose(op, entries, patterns)
  local chosen, views = {}, {}
  for i = 1, math.max(#patterns, 1) do
    local pattern, matched = patterns[i] or "", false
    for _, entry in ipairs(entries) do
      if entry.name:find(pattern) then
        matched, views[naming.memoryOf(entry.tensor)] = true, true
        chosen[naming.memoryOf(entry.module[entry.field])] = entry.name
      end
    end
    if not matched and patterns[i] then
      local last = entries[1]
        and (", which go from %s to %s"):format(entries[1].name, entries[#entries].name)
      errors.raise("%s: '%s' matches none of the parameters' names%s", op, pattern, last or "")
    end
  end
  for _, entry in ipairs(entries) do
    local other = chosen[naming.memoryOf(entry.module[entry.field])]
    if other and not views[naming.memoryOf(entry.tensor)] then
      errors.raise("%s: %s is one tensor with %s, so name both", op, other, entry.name)
    end
  end
  return chosen
end

---@param op string
---@param model nn.Module
---@param freezes boolean
---@param patterns table with their count as `n`
function freezing.set(op, model, freezes, patterns)
  for i = 1, patterns.n do
    if type(patterns[i]) ~= "string" then
      errors.raise("%s: expected patterns of names, got %s", op, errors.describe(patterns[i]))
    end
  end
  local entries, changes = naming.all(model), {}
  local chosen = choose(op, entries, patterns)
  for _, entry in ipairs(entries) do
    local module, field = entry.module, entry.field
    if
      chosen[naming.memoryOf(module[field])]
      and freezes ~= ((module.frozen or {})[field] or false)
    then
      if module.parameters ~= require("nn").Module.parameters and not module.optionalGradients then
        local message = "%s: cannot freeze %s, as %s lists its parameters in a way of its own"
        errors.raise(message, op, entry.name, errors.describe(module))
      end
      changes[module] = changes[module] or {}
      changes[module][field] = freezes
    end
  end
  local gradients = {}
  for module, own in pairs(changes) do
    change(module, own, gradients)
  end
  flat.outdate(changes)
end

---For `parameters`.
---@param module nn.Module
---@param fields string[] the field of each parameter, followed by that of its gradient
---@return torch.Tensor[] parameters those that it has, and that learn
---@return torch.Tensor[] gradParameters
function freezing.learning(module, fields)
  local parameters, gradients = {}, {}
  for i = 1, #fields, 2 do
    if module[fields[i]] and not (module.frozen or {})[fields[i]] then
      parameters[#parameters + 1], gradients[#parameters + 1] =
        module[fields[i]], module[fields[i + 1]]
    end
  end
  return parameters, gradients
end

---What `parameters` would list if nothing were frozen, for saving or copying a model's state.
---@param model nn.Module
---@return torch.Tensor[] parameters
function freezing.everyParameter(model)
  local hidden = {}
  for _, module in ipairs(model:listModules()) do
    hidden[module], module.frozen = hidden[module] or module.frozen, nil
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      for module, frozen in pairs(hidden) do
        module.frozen = frozen
      end
    end,
  })
  return model:parameters() or {}
end

---Where a backward pass may stop, if the gradient of the input is not wanted.
---@param modules nn.Module[] that run one after another
---@return integer first the first that has something to learn; past the last if none has
function freezing.firstLearning(modules)
  for i, module in ipairs(modules) do
    if (module:parameters() or {})[1] then
      return i
    end
  end
  return #modules + 1
end

return freezing
