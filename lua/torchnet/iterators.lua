-- torchnet's iterators: `for sample in iterator() do`.

local define = require("torchnet.define")

local pack, unpack = table.pack, table.unpack

local STAGES = " perm:function? filter:function? transform:function?"

local DatasetIterator = define.class("DatasetIterator", nil, "dataset:tnt.Dataset" .. STAGES)

---@param self any
---@param count integer
---@param fetch fun(position: integer): any
---@return fun(): any next
local function samples(self, count, fetch)
  local position = 0
  return function()
    while position < count do
      position = position + 1
      local sample = fetch(position)
      if self.transform then
        sample = self.transform(sample)
      end
      if not self.filter or self.filter(sample) then
        return sample
      end
    end
  end
end

---@return fun(): any next
function DatasetIterator:run()
  return samples(self, self.dataset:size(), function(position)
    return self.dataset:get(self.perm and self.perm(position) or position)
  end)
end

---@return fun(): any next
function DatasetIterator:__call__()
  return self:run()
end

---@param name string a method of the data set
---@param ... any
---@return any ...
function DatasetIterator:exec(name, ...)
  return self.dataset:exec(name, ...)
end

local PARALLEL = "init:function? closure:function nthread:number" .. STAGES .. " ordered:boolean?"

local Parallel = define.class("ParallelDatasetIterator", "DatasetIterator", PARALLEL, function(self)
  local closure = self.closure
  self.pool = require("threads.pool").new(self.nthread, "threads.sharedserialize")
  self.pool:prepare(
    function()
      require("torchnet")
    end,
    self.init or function() end,
    function(thread)
      require("torchnet").threadDataset = closure(thread)
    end
  )
  self.pool:specific(true)
end)

---Runs in a thread.
---@param ... any
---@return any ...
local function execute(...)
  return require("torchnet").threadDataset:exec(...)
end

---@param self any
---@param count integer
---@param ... any
---@return table[] results of each of the first `count` threads
local function ask(self, count, ...)
  local results = {}
  for thread = 1, count do
    self.pool:addjob(thread, execute, function(...)
      results[thread] = pack(...)
    end, ...)
  end
  self.pool:synchronize()
  return results
end

---@param name string a method of each thread's data set
---@param ... any
---@return any[] results each thread's, as a list if it has several
function Parallel:exec(name, ...)
  local results = ask(self, self.nthread, name, ...)
  for thread = 1, self.nthread do
    results[thread] = results[thread].n > 1 and results[thread] or results[thread][1]
  end
  return results
end

---@param name string a method of the first thread's data set
---@param ... any
---@return any ...
function Parallel:execSingle(name, ...)
  local results = ask(self, 1, name, ...)[1]
  return unpack(results, 1, results.n)
end

---The threads take turns, so the order and each thread's random draws repeat from run to run.
---@return fun(): any next
function Parallel:run()
  local count, ready, asked = self:execSingle("size"), {}, 0
  return samples(self, count, function(position)
    while asked < math.min(count, position + 2 * self.nthread) do
      asked = asked + 1
      local place = asked
      self.pool:addjob((place - 1) % self.nthread + 1, execute, function(sample)
        ready[place] = { sample }
      end, "get", self.perm and self.perm(place) or place)
    end
    while not ready[position] do
      self.pool:dojob()
    end
    local sample = ready[position][1]
    ready[position] = nil
    return sample
  end)
end
