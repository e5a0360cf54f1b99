-- Lets the outputs of a model that only runs forward share a few storages.
--
-- It is gt.shareBuffers run the other way: it walks the model in the order of forward, knowing
-- which slots hold a value that will still be read. A layer that does not run nn's own code keeps
-- its buffer, and is assumed to pass its input on.

local nn, torch = require("nn"), require("torch")

local ipairs, pairs = ipairs, pairs

---@alias optnet.Slots table<integer, nn.Module> the layer that last wrote each

-- These write all of their output and keep no reference to their input, unless they are in place.
local WRITERS = [[
  Linear SpatialConvolution SpatialFullConvolution SpatialMaxPooling SpatialAveragePooling
  Threshold LeakyReLU Tanh Sigmoid SoftMax LogSoftMax Dropout BatchNormalization CAddTable
]]

---@param module nn.Module
---@return boolean
local function isWriter(module)
  for name in WRITERS:gmatch("%S+") do
    if module.updateOutput == nn[name].updateOutput then
      return not module.inplace and torch.isTensor(module.output)
    end
  end
  return false
end

---@param a optnet.Slots
---@param b optnet.Slots
---@return optnet.Slots
local function union(a, b)
  local all = {}
  for _, slots in ipairs({ a, b }) do
    for slot, writer in pairs(slots) do
      all[slot] = writer
    end
  end
  return all
end

---@param plan { uses: table<nn.Module, integer>, slots: table<nn.Module, integer> }
---@param module nn.Module
---@param incoming optnet.Slots those that hold its input
---@param kept optnet.Slots those that others will read after it is done
---@return optnet.Slots slots those that may hold its output
local function visit(plan, module, incoming, kept)
  if plan.uses[module] > 1 then
    return incoming
  elseif module.updateOutput == nn.Sequential.updateOutput then
    for _, child in ipairs(module.modules) do
      incoming = visit(plan, child, incoming, kept)
    end
  elseif module.updateOutput == nn.ConcatTable.updateOutput then
    local outputs = {}
    for i, branch in ipairs(module.modules) do
      local later = i < #module.modules and union(kept, incoming) or kept
      outputs = union(outputs, visit(plan, branch, incoming, union(later, outputs)))
    end
    return outputs
  elseif isWriter(module) then
    local slot = 1
    while incoming[slot] or kept[slot] do
      slot = slot + 1
    end
    plan.slots[module] = slot
    return { [slot] = module }
  end
  return incoming
end

---@param model nn.Module
---@param on boolean false gives each layer a buffer of its own again
return function(model, on)
  local plan, storages = { uses = {}, slots = {} }, {}
  model:apply(function(module)
    plan.uses[module] = (plan.uses[module] or 0) + 1
  end)
  -- The model's own output may be its next input, so it stays apart.
  for _, writer in pairs(visit(plan, model, {}, {})) do
    plan.slots[writer] = nil
  end
  for module, slot in pairs(plan.slots) do
    local class = module.output:type()
    local storage = storages[class .. slot]
      or torch.getmetatable((class:gsub("Tensor$", "Storage"))).new()
    storages[class .. slot] = storage
    module.output = on and module.output.new(storage) or module.output.new()
  end
end
