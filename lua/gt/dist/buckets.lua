-- Cuts a model's gradients into buckets, and knows which layers must be done before each is sent.

local errors = require("gtrun.base.errors")
local stock = require("gtrun.base.stock")

local ipairs, max, pairs = ipairs, math.max, pairs

local buckets = {}

-- Cuts fall on multiples of this many elements, where NCCL's loads are widest.
local ALIGNMENT = 64

---@class gt.dist.Unit a module whose gradients are complete when its backward has returned
---@field module nn.Module
---@field calls integer in each backward
---@field buckets gt.dist.Bucket[] those that it writes
---@field [string] any

---@class gt.dist.Span the places of a storage that a tensor covers
---@field tensor torch.Tensor
---@field first integer
---@field last integer
---@field unit? gt.dist.Unit

---@class gt.dist.Bucket : gt.dist.Span its tensor is a vector over all of it
---@field writers integer units
---@field left integer units not yet done in this backward

---@class gt.dist.Plan
---@field buckets gt.dist.Bucket[] in the order of sending, which is that of backward
---@field units gt.dist.Unit[]
---@field signature string the same on ranks whose buckets are
---@field gradients table<any, { tensor: torch.Tensor, storage: any, offset: integer, count: integer }>

---@param module nn.Module
---@return table<integer, torch.Tensor> gradients with a hole for a weight that has none
local function gradientsOf(module)
  local _, gradients = module:parameters()
  return gradients or {}
end

---@param module nn.Module
---@return boolean open whether its gradients are all its children's, and written only by them
local function isOpen(module)
  local isPlain = module.callsChildrenOnce == module.backward
    and stock.runs(module, "updateGradInput", "accGradParameters")
  if not (module.modules and (module.delegatesBackward or isPlain)) then
    return false
  end
  local theirs = {}
  for _, child in ipairs(module.modules) do
    for _, gradient in pairs(gradientsOf(child)) do
      theirs[gradient] = true
    end
  end
  for _, gradient in pairs(gradientsOf(module)) do
    if not theirs[gradient] then
      return false
    end
  end
  return true
end

---@param tensor torch.Tensor not empty
---@param unit? gt.dist.Unit
---@return gt.dist.Span
local function spanOf(tensor, unit)
  local first = tensor:storageOffset()
  local last = first
  for d = 1, tensor:dim() do
    last = last + (tensor:size(d) - 1) * tensor:stride(d)
  end
  if last - first >= tensor:nElement() then
    errors.raise("%s of the model is a view with gaps; clone it", errors.describe(tensor))
  end
  return { tensor = tensor, first = first, last = last, unit = unit }
end

---@param list table<integer, torch.Tensor> may have holes
---@param unit? gt.dist.Unit
---@param spans gt.dist.Span[] is extended
---@return boolean any
local function addSpans(list, unit, spans)
  local before, last = #spans, 0
  for i in pairs(list) do
    last = max(last, i)
  end
  for i = 1, last do
    local tensor = list[i]
    spans[#spans + 1] = tensor and tensor:dim() > 0 and spanOf(tensor, unit) or nil
  end
  return #spans > before
end

---@param spans gt.dist.Span[]
---@return gt.dist.Span[][] groups by storage, in order of first appearance, each sorted by place
local function byStorage(spans)
  local groups, groupOf = {}, {}
  for _, span in ipairs(spans) do
    local storage = span.tensor:storage()
    if not groupOf[storage] then
      groupOf[storage] = {}
      groups[#groups + 1] = groupOf[storage]
    end
    table.insert(groupOf[storage], span)
  end
  for _, group in ipairs(groups) do
    table.sort(group, function(a, b)
      return a.first < b.first or a.first == b.first and a.last > b.last
    end)
  end
  return groups
end

---The first bucket is small: it is sent last, when there is no backward left to hide it behind.
---@param group gt.dist.Span[]
---@param bytes number
---@return gt.dist.Bucket[]
local function cut(group, bytes)
  local model, list, bucket = group[1].tensor, {}, nil
  local most = bytes / model:elementSize()
  for _, span in ipairs(group) do
    local from = span.first
    if bucket and from == bucket.last + 1 then
      local aligned = from + (1 - from) % ALIGNMENT
      local full = span.last - bucket.first >= (#list == 1 and most / 8 or most)
      from = full and aligned <= span.last and aligned or bucket.last
      bucket.last = max(bucket.last, from - 1)
    end
    if not bucket or from > bucket.last then
      bucket = { first = from, last = from, writers = 0, left = 0 }
      list[#list + 1] = bucket
    end
    bucket.last = max(bucket.last, span.last)
  end
  for _, each in ipairs(list) do
    each.tensor = model.new(model:storage(), each.first, each.last - each.first + 1)
  end
  return list
end

---@param tensors torch.Tensor[]
---@param bytes number
---@return torch.Tensor[] vectors few, and over the same elements
function buckets.cover(tensors, bytes)
  local spans, vectors = {}, {}
  addSpans(tensors, nil, spans)
  for _, group in ipairs(byStorage(spans)) do
    for _, bucket in ipairs(cut(group, bytes)) do
      vectors[#vectors + 1] = bucket.tensor
    end
  end
  return vectors
end

---@param vectors torch.Tensor[]
---@param noun string
---@return string signature for the ranks to compare
function buckets.signature(vectors, noun)
  local count, hash = 0, 0
  for _, vector in ipairs(vectors) do
    count = count + vector:nElement()
    for _, byte in ipairs({ (vector:type() .. vector:nElement()):byte(1, -1) }) do
      hash = (hash * 257 + byte) % 2147483647
    end
  end
  local class = vectors[1] and vectors[1]:type() or "no type"
  return ("%d %s of %s, laid out as %08x"):format(count, noun, class, hash)
end

---@param model nn.Module
---@return gt.dist.Unit[] units
---@return gt.dist.Span[] spans
local function findUnits(model)
  local units, unitOf, spans = {}, {}, {}
  local function visit(module)
    if unitOf[module] then
      unitOf[module].calls = unitOf[module].calls + 1
    elseif isOpen(module) then
      for _, child in ipairs(module.modules) do
        visit(child)
      end
    else
      local unit = { module = module, calls = 1, buckets = {} }
      if addSpans(gradientsOf(module), unit, spans) then
        unitOf[module], units[#units + 1] = unit, unit
      end
    end
  end
  visit(model)
  return units, spans
end

---@param span gt.dist.Span
---@param bucket gt.dist.Bucket
local function link(span, bucket)
  local own = span.unit.buckets
  for _, known in ipairs(own) do
    if known == bucket then
      return
    end
  end
  own[#own + 1], bucket.writers = bucket, bucket.writers + 1
end

---@param model nn.Module
---@param bytes number that a bucket may hold, unless one tensor is larger
---@return gt.dist.Plan
function buckets.plan(model, bytes)
  local units, spans = findUnits(model)
  local list, vectors, gradients = {}, {}, {}
  for _, group in ipairs(byStorage(spans)) do
    for _, bucket in ipairs(cut(group, bytes)) do
      table.insert(list, 1, bucket)
      vectors[#vectors + 1] = bucket.tensor
      for _, span in ipairs(group) do
        if span.first <= bucket.last and bucket.first <= span.last then
          link(span, bucket)
        end
      end
    end
  end
  for i, tensor in pairs(gradientsOf(model)) do
    gradients[i] = {
      tensor = tensor,
      storage = tensor:storage(),
      offset = tensor:storageOffset(),
      count = tensor:nElement(),
    }
  end
  local signature = buckets.signature(vectors, "gradients")
  return { buckets = list, units = units, signature = signature, gradients = gradients }
end

---@param plan gt.dist.Plan
---@param model nn.Module
---@return boolean fits whether the model's gradients are still where the plan has them
function buckets.fits(plan, model)
  local gradients = gradientsOf(model)
  for i, tensor in pairs(gradients) do
    local known = plan.gradients[i]
    if
      not (known and known.tensor == tensor and known.storage == tensor:storage())
      or known.offset ~= tensor:storageOffset()
      or known.count ~= tensor:nElement()
    then
      return false
    end
  end
  return #gradients == #plan.gradients
end

return buckets
