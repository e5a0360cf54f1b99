-- This process's place in the job, and the meeting that comes before every collective.

local errors = require("gtrun.base.errors")

local concat, getenv, ipairs, tonumber = table.concat, os.getenv, ipairs, tonumber

local MOST_NAMED = 8

---@class gt.dist.World
---@field rank integer from 1
---@field size integer
---@field joined? boolean init has returned
---@field mpi? table gtrun.native.mpi, if a launcher started this process
---@field nccl? table gtrun.native.nccl, if it carries Cuda tensors
---@field device? integer the one that NCCL uses
local world = { rank = 1, size = 1 }

---@return integer? ranks that a launcher says it has started; 0 if it does not tell
function world.launched()
  local tasks = tonumber(getenv("SLURM_STEP_NUM_TASKS"))
  return tonumber(getenv("OMPI_COMM_WORLD_SIZE") or getenv("PMI_SIZE")) --[[@as integer?]]
    or tasks and tasks > 1 and tasks --[[@as integer]]
    or getenv("PMIX_RANK") and 0
    or nil
end

---@param op string
function world.checkJoined(op)
  if not (world.joined or world.mpi) and world.launched() then
    errors.raise("%s: call gt.dist.init() first", op)
  end
end

---"ranks 1, 3 are at X; rank 2 is at Y"
---@param calls string[] by rank
---@return string
local function whoIsWhere(calls)
  local groups, groupOf, parts = {}, {}, {}
  for rank, call in ipairs(calls) do
    if not groupOf[call] then
      groupOf[call] = { call = call }
      groups[#groups + 1] = groupOf[call]
    end
    table.insert(groupOf[call], rank)
  end
  for i, group in ipairs(groups) do
    parts[i] = (#group == 1 and "rank %s%s is at %s" or "ranks %s%s are at %s"):format(
      concat(group, ", ", 1, math.min(#group, MOST_NAMED)),
      #group > MOST_NAMED and (" and %d more"):format(#group - MOST_NAMED) or "",
      group.call
    )
  end
  return concat(parts, "; ")
end

---Waits for all ranks, and raises on all of them unless they are making the same call. Only the
---hosts meet: no device is waited for.
---@param op string
---@param details? string with `op`, all that must be the same on every rank
---@param bytes? string up to 16
---@return string[] bytes those of each rank, perhaps padded
function world.meet(op, details, bytes)
  world.checkJoined(op)
  if not world.mpi then
    return { bytes or "" }
  end
  local agreed, list = world.mpi.meet(("%s(%s)"):format(op, details or ""), bytes)
  if not agreed then
    errors.raise("%s: the ranks disagree: %s", op, whoIsWhere(list))
  end
  return list
end

return world
