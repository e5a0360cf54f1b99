-- Keeps the workers ahead of the script. Its unit is a group of batches, so that small batches
-- share the cost of a job, a transfer and an augmentation.

local Augment = require("gt.data.augment")
local Upload = require("gt.data.upload")
local errors = require("gtrun.base.errors")
local gather = require("gt.data.gather")
local order = require("gt.data.order")
local torch = require("torch")

local ipairs, setmetatable = ipairs, setmetatable
local max, min = math.max, math.min

local GROUP_BYTES, GROUP_BATCHES = 4 << 20, 64

---@class gt.data.Group
---@field epoch integer
---@field indices torch.Tensor this rank's samples
---@field counts integer[] how many of them each batch has
---@field buffers table for the worker to fill
---@field columns? table what it gathered
---@field problem? string
---@field staged? table the columns, on their devices

---@class gt.data.Pipeline
---@field options table
---@field pool? threads.Pool
---@field upload? gt.data.Upload
---@field augment gt.data.Augment
---@field groups gt.data.Group[] planned, in order
---@field current? gt.data.Group
---@field epoch integer of the next group to plan
---@field done integer samples of that epoch planned so far
---@field order? torch.Tensor of that epoch
local Pipeline = {}
Pipeline.__index = Pipeline

---@param options table
---@return threads.Pool
local function startWorkers(options)
  local pool = require("threads.pool").new(options.workers, "threads.sharedserialize", true)
  local init, default = options.init, torch.getdefaulttensortype()
  pool:prepare(function(worker)
    if not default:find("Cuda") then
      torch.setdefaulttensortype(default)
    end
    torch.setnumthreads(1)
    if init then
      init(worker)
    end
  end, function()
    gather.options = options
  end)
  return pool
end

---@param seed integer a restored position may have changed it
---@param epoch integer
---@param indices torch.Tensor
---@param buffers table
---@return table? columns
---@return string? problem
local function job(seed, epoch, indices, buffers)
  gather.options.seed = seed
  return gather.run(gather.options, epoch, indices, buffers)
end

---@param options table
---@return gt.data.Pipeline
function Pipeline.new(options)
  local self = { options = options, upload = Upload.new(options.types) }
  self.augment = Augment.new(options)
  if options.workers > 0 then
    self.pool = startWorkers(options)
  elseif options.init then
    options.init(0)
  end
  return setmetatable(self, Pipeline)
end

---Forgets what was planned, and starts again from a position.
---@param epoch integer
---@param done integer
function Pipeline:seek(epoch, done)
  self.epoch, self.done, self.order, self.groups, self.current = epoch, done, nil, {}, nil
  for _ = 1, self.pool and self.pool.N + 2 or 2 do
    self:plan({})
  end
end

---A function's batches may differ in shape, and take long enough to be worth a job each.
---@param options table
---@return integer
local function batchesInGroup(options)
  local bytes = 0
  for _, tensor in ipairs(options.tensors or {}) do
    bytes = bytes + tensor:nElement() // options.size * tensor:elementSize()
  end
  local batchBytes = bytes * max(1, options.batchSize // options.ranks)
  return bytes > 0 and max(1, min(GROUP_BATCHES, GROUP_BYTES // batchBytes)) or 1
end

---Adds the next group, and gives it to a worker.
---@param buffers table
function Pipeline:plan(buffers)
  local options = self.options
  if order.batchAfter(options, self.done) == 0 then
    self.epoch, self.done, self.order = self.epoch + 1, 0, nil
  end
  self.order = self.order or order.ofEpoch(options, self.epoch)
  local start, counts, shares = self.done, {}, {}
  for batch = 1, batchesInGroup(options) do
    local total = order.batchAfter(options, self.done)
    if total == 0 then
      break
    end
    local first, count = order.share(options, total)
    shares[batch] = options.ranks > 1 and self.order:narrow(1, self.done + first, count) or nil
    counts[batch], self.done = count, self.done + total
  end
  local indices = shares[1] and torch.cat(shares, 1)
    or self.order:narrow(1, start + 1, self.done - start)
  local group = { epoch = self.epoch, indices = indices, counts = counts, buffers = buffers }
  self.groups[#self.groups + 1] = group
  if self.pool then
    self.pool:addjob(job, function(columns, problem)
      group.columns, group.problem = columns, problem
    end, options.seed, group.epoch, indices, buffers)
  end
end

---@param group gt.data.Group
function Pipeline:finish(group)
  if not self.pool then
    group.columns, group.problem =
      gather.run(self.options, group.epoch, group.indices, group.buffers)
  end
  while not (group.columns or group.problem) do
    self.pool:dojob()
  end
  if group.problem then
    errors.raise("gt.data: %s", group.problem)
  end
end

---Starts to copy the next group now, if it is there, so that the script need not wait for that.
function Pipeline:lookAhead()
  local group = self.groups[1]
  while self.pool and not group.columns and self.pool:hasresult() do
    self.pool:dojob()
  end
  group.staged = group.columns and self.upload:start(group.columns)
end

---@return gt.data.Group group
---@return torch.Tensor[] results valid until the next call
function Pipeline:take()
  local group, upload = table.remove(self.groups, 1), self.upload
  if self.current then
    self:plan(self.current.columns)
  end
  self:finish(group)
  local _ <close> = upload and upload:enter() or nil
  local staged = group.staged or upload and upload:start(group.columns) or group.columns
  if upload then
    upload:wait()
  end
  local results = table.move(staged, 1, #staged, 1, {})
  results[1] = self.augment:apply(staged[1], staged.windows)
  self.current = group
  if upload and self.groups[1] then
    self:lookAhead()
  end
  return group, results
end

function Pipeline:close()
  if self.pool then
    self.pool:abandon()
  end
end

return Pipeline
