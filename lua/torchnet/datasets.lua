-- torchnet's data sets. Each has `size()` and `get(index)`, and most wrap another.

local define = require("torchnet.define")
local errors = require("gtrun.base.errors")
local tnt, torch = require("torchnet"), require("torch")

local min, pairs, tostring, type = math.min, pairs, tostring, type

local Dataset = define.class("Dataset", nil, "")

---Calls a method of the outermost data set that has it.
---@param name string
---@param ... any
---@return any ...
function Dataset:exec(name, ...)
  if type(self[name]) == "function" then
    return self[name](self, ...)
  elseif not self.dataset then
    errors.raise("exec: no data set has a method '%s'", tostring(name))
  end
  return self.dataset:exec(name, ...)
end

for method, wrapper in pairs({
  batch = "BatchDataset",
  sample = "ResampleDataset",
  shuffle = "ShuffleDataset",
  iterator = "DatasetIterator",
}) do
  Dataset[method] = function(self, ...)
    if torch.type((...)) == "table" then
      return tnt[wrapper](require("pl.tablex").merge(..., { dataset = self }, true))
    end
    return tnt[wrapper](self, ...)
  end
end

---@param ... any a function and optionally a key, or functions by key
---@return table dataset
function Dataset:transform(...)
  return tnt.TransformDataset(self, ...)
end

---@param dataset any
---@param index any
local function checkIndex(dataset, index)
  if type(index) ~= "number" or not (index >= 1 and index <= dataset:size()) then
    local message = "%s: index %s is out of range 1 to %d"
    errors.raise(message, torch.type(dataset), tostring(index), dataset:size())
  end
end

---@param name string
---@param parent string
---@param signature string
---@param get fun(self: any, index: integer): any
---@param start? fun(self: any)
---@return any class
local function dataset(name, parent, signature, get, start)
  local class = define.class(name, parent, signature, start)
  function class:size()
    return self._size or self.dataset:size()
  end
  function class:get(index)
    checkIndex(self, index)
    return get(self, index)
  end
  return class
end

local TableDataset = dataset("TableDataset", "Dataset", "data:table", function(self, index)
  return self.data[index]
end)

function TableDataset:size()
  return #self.data
end

dataset("ListDataset", "Dataset", "list: load:function path:string?", function(self, index)
  local item = self.list[index]
  return self.load(self.path and self.path .. "/" .. item or item)
end, function(self)
  self._size = torch.isTensor(self.list) and self.list:size(1) or #self.list
end)

local RESAMPLE = "dataset:tnt.Dataset sampler:function? size:number?"
dataset("ResampleDataset", "Dataset", RESAMPLE, function(self, index)
  return self.dataset:get(self.sampler and self.sampler(self.dataset, index) or index)
end)

local SHUFFLE = "dataset:tnt.Dataset size:number? replacement:boolean?"
local ShuffleDataset = dataset("ShuffleDataset", "ResampleDataset", SHUFFLE, function(self, index)
  return self.dataset:get(self.order[index])
end, function(self)
  self:resample()
end)

---Draws a new order.
function ShuffleDataset:resample()
  local count = self.dataset:size()
  if self.replacement then
    self.order = torch.LongTensor(self:size()):random(count)
  elseif self:size() > count then
    errors.raise("tnt.ShuffleDataset: %d samples of %d need replacement", self:size(), count)
  else
    self.order = torch.LongTensor():randperm(count)
  end
end

local TRANSFORM = "dataset:tnt.Dataset transforms:table? transform:function? key:string?"
dataset("TransformDataset", "Dataset", TRANSFORM, function(self, index)
  local sample = self.dataset:get(index)
  for key, change in pairs(self.transforms or {}) do
    sample[key] = change(sample[key])
  end
  if self.key then
    sample[self.key] = self._transform(sample[self.key])
  elseif self._transform then
    return self._transform(sample)
  end
  return sample
end)

local BATCH = [[dataset:tnt.Dataset batchsize:number perm:function? merge:function? policy:string?
  filter:function?]]
local POLICIES = { ["include-last"] = true, ["skip-last"] = true, ["divisible-only"] = true }

local BatchDataset = dataset("BatchDataset", "Dataset", BATCH, function(self, index)
  local samples, count = {}, self.dataset:size()
  for i = (index - 1) * self.batchsize + 1, min(index * self.batchsize, count) do
    local sample = self.dataset:get(self.perm and self.perm(i, count) or i)
    if not self.filter or self.filter(sample) then
      samples[#samples + 1] = sample
    end
  end
  return tnt.transform.makebatch(self.merge)(samples)
end, function(self)
  if self.batchsize < 1 or self.batchsize % 1 ~= 0 then
    errors.raise("tnt.BatchDataset: expected a whole batchsize from 1, got %s", self.batchsize)
  elseif self.policy and not POLICIES[self.policy] then
    errors.raise("tnt.BatchDataset: expected include-last, skip-last or divisible-only as policy")
  end
  self:size()
end)

function BatchDataset:size()
  local count = self.dataset:size()
  if self.policy == "divisible-only" and count % self.batchsize ~= 0 then
    errors.raise("tnt.BatchDataset: %d samples are not whole batches of %d", count, self.batchsize)
  end
  return (self.policy == "skip-last" and math.floor or math.ceil)(count / self.batchsize)
end
