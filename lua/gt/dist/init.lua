-- gt.dist: one script on several GPUs and machines, as the ranks of a job that `mpirun` starts.
-- Every rank must make the same calls in the same order.

local collectives = require("gt.dist.collectives")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local sharding = require("gt.dist.sharding")
local torch = require("torch")
local world = require("gt.dist.world")

local tostring, type = tostring, type

---@class gt.dist
local dist = {
  init = require("gt.dist.join"),
  allReduce = collectives.allReduce,
  broadcast = collectives.broadcast,
  allGather = collectives.allGather,
  reduceScatter = collectives.reduceScatter,
  barrier = collectives.barrier,
  mean = collectives.mean,
  exchange = collectives.exchange,
  DataParallel = require("gt.dist.DataParallel"),
  sharded = sharding.sharded,
  whole = sharding.whole,
  save = sharding.save,
}

---This process's rank, from 1; 1 before `init`.
---@return integer rank
function dist.rank()
  return world.rank
end

---The number of ranks; 1 before `init`.
---@return integer ranks
function dist.size()
  return world.size
end

---@param what string
---@param value any
---@param most? integer
---@return integer
local function checkCount(what, value, most)
  local whole = type(value) == "number" and math.tointeger(value) or 0
  if whole < 1 or whole > (most or whole) then
    local range = most and " to " .. most or ""
    errors.raise("share: expected %s from 1%s, got %s", what, range, tostring(value))
  end
  return whole
end

---A rank's part of a batch. Parts differ by one sample at most. A batch with fewer samples than
---there are ranks goes whole to each, which leaves no rank empty and changes no mean.
---@param samples integer in the whole batch
---@param rank? integer this one by default
---@param ranks? integer all of them by default
---@return integer first
---@return integer count
function dist.share(samples, rank, ranks)
  samples, ranks =
    checkCount("a count of samples", samples), checkCount("ranks", ranks or world.size)
  rank = checkCount("a rank", rank or world.rank, ranks)
  if samples < ranks then
    return 1, samples
  end
  local each, extra = samples // ranks, samples % ranks
  return (rank - 1) * each + math.min(rank - 1, extra) + 1, rank <= extra and each + 1 or each
end

---A view of this rank's part of a batch, as `gt.dist.share` cuts it.
---@param batch torch.Tensor
---@param dimension? integer 1 by default
---@return torch.Tensor part
function dist.shard(batch, dimension)
  if not torch.isTensor(batch) or batch:dim() == 0 then
    errors.raise("shard: expected a batch, got %s", errors.describe(batch))
  end
  return batch:narrow(dimension or 1, dist.share(batch:size(dimension or 1)))
end

return fields.strictAll("", dist)
