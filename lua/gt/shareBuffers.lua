-- gt.shareBuffers: lets a model's gradInput tensors share a few storages.
--
-- It walks the model in the order of backward, knowing at each layer which slots hold a gradient
-- that will still be read, and gives the layer the first slot that does not. Only layers that run
-- the bundled code take part. Any other keeps its buffers, and is assumed to pass gradOutput on.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local fields = require("gtrun.base.fields")
local layers = require("gt.nn")

local ipairs, pairs, rawget, select = ipairs, pairs, rawget, select

---@alias gt.Slots table<integer, boolean>

-- These write all of gradInput and keep no other reference to gradOutput, unless they are in place.
local WRITERS = {
  "Linear",
  "SpatialConvolution",
  "SpatialMaxPooling",
  "SpatialAveragePooling",
  "SpatialFullConvolution",
  "Threshold",
  "LeakyReLU",
  "Tanh",
  "Sigmoid",
  "SoftMax",
  "LogSoftMax",
  "Dropout",
  "BatchNormalization",
  "gt.Linear",
  "gt.LayerNorm",
  "gt.GroupNorm",
  "gt.GELU",
  "gt.SiLU",
  "gt.Rotary",
  "gt.PositionEmbedding",
}

---@param module nn.Module
---@param name string in nn, or after "gt." in gt.nn, where a class in use has been loaded
---@return boolean
local function runsAs(module, name)
  local class = nn[name] or rawget(layers, name:sub(#"gt." + 1))
  return class ~= nil
    and module.updateGradInput == class.updateGradInput
    and module.backward == class.backward
    and module.retrace == class.retrace
end

---@param module nn.Module
---@return boolean
local function isWriter(module)
  for _, name in ipairs(WRITERS) do
    if runsAs(module, name) then
      return not module.inplace
    end
  end
  return false
end

---@param ... gt.Slots
---@return gt.Slots
local function union(...)
  local all = {}
  for i = 1, select("#", ...) do
    for slot in pairs((select(i, ...))) do
      all[slot] = true
    end
  end
  return all
end

---@class gt.Sharing
---@field on boolean false gives every layer a buffer of its own again
---@field uses table<nn.Module, integer> a module that occurs twice has no single lifetime
---@field storages table<string, torch.Storage> by class and slot

---@param sharing gt.Sharing
---@param like torch.Tensor
---@param busy gt.Slots
---@return torch.Tensor buffer empty, over the storage of a free slot
---@return gt.Slots slots that one
local function take(sharing, like, busy)
  local slot = 1
  while busy[slot] do
    slot = slot + 1
  end
  local key = like:type() .. slot
  local storage = sharing.storages[key]
    or torch.getmetatable((like:type():gsub("Tensor$", "Storage"))).new()
  sharing.storages[key] = storage
  return sharing.on and like.new(storage) or like.new(), { [slot] = true }
end

local visit

---@param sharing gt.Sharing
---@param module nn.Sequential
---@param incoming gt.Slots
---@param kept gt.Slots
---@return gt.Slots
local function visitSequential(sharing, module, incoming, kept)
  local modules = module.modules
  for i = #modules, 1, -1 do
    incoming = visit(sharing, modules[i], incoming, kept, modules[i - 1])
  end
  module.gradInput = modules[1] and modules[1].gradInput
  return incoming
end

---The total is written after the first branch, and gradOutput is needed until the last.
---@param sharing gt.Sharing
---@param module nn.ConcatTable
---@param incoming gt.Slots
---@param kept gt.Slots
---@return gt.Slots
local function visitConcatTable(sharing, module, incoming, kept)
  local total, earlier = {}, union(kept, incoming)
  for i, branch in ipairs(module.modules) do
    local busy = union(total, i < #module.modules and earlier or kept)
    local part = visit(sharing, branch, incoming, busy)
    if i == 1 and torch.isTensor(module.gradInput) then
      module.gradInput, total = take(sharing, module.gradInput, union(earlier, part))
    end
  end
  return total
end

---@param sharing gt.Sharing
---@param module nn.CAddTable
---@param count integer of its inputs
---@param busy gt.Slots
---@return gt.Slots
local function visitCAddTable(sharing, module, count, busy)
  local copies = {}
  for i = 1, count do
    local slots
    module.gradInput[i], slots = take(sharing, module.output, union(busy, copies))
    copies = union(copies, slots)
  end
  return copies
end

---@alias gt.Walk fun(sharing: gt.Sharing, module: any, incoming: gt.Slots, kept: gt.Slots): gt.Slots

---@type table<string, gt.Walk> how backward goes through each container
local WALKS = { Sequential = visitSequential, ConcatTable = visitConcatTable }

---Each branch's gradOutput is added to the gradient that comes out of its norm.
WALKS["gt.TransformerBlock"] = function(sharing, module, incoming, kept)
  local modules = module.modules
  module._scratch = module._scratch or {}
  for i = 3, 1, -2 do
    local busy = union(kept, incoming)
    local branch = visit(sharing, modules[i], visit(sharing, modules[i + 1], incoming, busy), busy)
    module._scratch[i == 1 and "gradInput" or "gradMiddle"], incoming =
      take(sharing, module.output, union(busy, branch))
  end
  module.gradInput = module._scratch.gradInput
  return incoming
end

WALKS["gt.MultiHeadAttention"] = function(sharing, module, incoming, kept)
  local modules = module.modules
  for i = #modules, 2, -1 do
    incoming = visit(sharing, modules[i], incoming, kept)
  end
  module._scratch = module._scratch or {}
  module._scratch.gradQkv, incoming = take(sharing, module.output, union(kept, incoming))
  incoming = visit(sharing, modules[1], incoming, kept)
  module.gradInput = modules[1].gradInput
  return incoming
end

WALKS["gt.Gated"] = function(sharing, module, incoming, kept)
  local own, inner
  module._scratch = module._scratch or {}
  module._scratch.gradActivated, inner = take(sharing, module.output, union(kept, incoming))
  module.gradInput, own = take(sharing, module.output, union(kept, incoming, inner))
  visit(sharing, module.modules[1], inner, union(kept, own))
  return own
end

WALKS["gt.GPT"], WALKS["gt.FeedForward"] = visitSequential, visitSequential

---@param module nn.Module
---@return gt.Walk?
local function walkOf(module)
  for name, walk in pairs(WALKS) do
    local rewired = module.postNorm or module.cross or module.headNorm or module.contextWidth
    if runsAs(module, name) and not rewired then
      return walk
    end
  end
end

---@param sharing gt.Sharing
---@param module nn.Module
---@param incoming gt.Slots those that hold the module's gradOutput
---@param kept gt.Slots those that others will read after this module is done
---@param before? nn.Module the one that feeds it
---@return gt.Slots slots those that may hold its gradInput
function visit(sharing, module, incoming, kept, before)
  local walk = walkOf(module)
  if sharing.uses[module] > 1 then
    return incoming
  elseif walk then
    module.sharesBuffers = sharing.on and "inside" or nil
    return walk(sharing, module, incoming, kept)
  elseif not module.gradInput then
    return incoming
  elseif isWriter(module) then
    local slots
    module.gradInput, slots = take(sharing, module.gradInput, union(incoming, kept))
    return slots
  elseif runsAs(module, "CAddTable") and not module.inplace then
    local count = before and runsAs(before, "ConcatTable") and #before.modules or 0
    return visitCAddTable(sharing, module --[[@as nn.CAddTable]], count, union(incoming, kept))
  end
  return incoming
end

---Afterwards only the model's own gradInput may be read, and backward is the only way to the
---gradients of the parameters.
---@param model nn.Module
---@param on? boolean false undoes it
---@return nn.Module model
local function shareBuffers(model, on)
  if not (torch.isTypeOf(model, "nn.Module") and walkOf(model)) then
    errors.raise(
      "shareBuffers: expected an nn.Sequential, an nn.ConcatTable or a container of gt.nn, got %s",
      errors.describe(model)
    )
  elseif model.sharesBuffers == "inside" then
    errors.raise("shareBuffers: this is part of a model that shares buffers; give the whole model")
  end
  local sharing = { on = on ~= false, uses = {}, storages = {} }
  model:apply(function(module)
    sharing.uses[module] = (sharing.uses[module] or 0) + 1
  end)
  visit(sharing, model, {}, {})
  model.sharesBuffers = sharing.on and "root" or nil
  return model
end

return fields.strict("shareBuffers", shareBuffers)
