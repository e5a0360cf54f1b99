-- What gt.dist.DataParallel adds to a training step. Prints one JSON line for each workload.
--
--   gtrun bench/dist.lua [resnet50] [gpt2]       one rank, with NCCL's calls really made
--   mpirun -n 8 gtrun bench/dist.lua resnet50    eight, each with the workload's whole batch
--
-- One model takes plain and wrapped steps by turns, so that both meet the same memory and clocks.
-- On host-backed devices the workloads shrink, and under mpirun MPI carries the gradients.

require("nn")
local core = require("gtrun.core")
local gt = require("gt")
local tablex = require("pl.tablex")
local transport = require("gt.dist.transport")
local workloads = require("./workloads")

local onGpu = not select(2, core.cuda.count())
local rank, ranks = gt.dist.init({ nccl = onGpu or nil })
gt.setPrecision("tf32")

local SMALL = { batch = 2, side = 32, narrow = 16 }
local TURNS, WARM_UP, TIMED = onGpu and 3 or 1, 4, onGpu and 10 or 2

local collectives, start = 0, transport.start
rawset(transport, "start", function(...)
  collectives = collectives + 1
  return start(...)
end)

---@param list number[]
---@return number
local function median(list)
  table.sort(list)
  return (list[(#list + 1) // 2] + list[#list // 2 + 1]) / 2
end

---@param name string
---@return fun(wrapped: boolean) step
---@return integer bytes of the gradient
local function build(name)
  local train, model = workloads.build(name, onGpu and {} or SMALL)
  -- The workload calls `model`, so the wrapper gets another container of the same layers.
  local twin = setmetatable(tablex.copy(model), getmetatable(model))
  local wrapper, chosen = gt.dist.DataParallel(twin), twin
  for _, method in ipairs({ "forward", "backward" }) do
    model[method] = function(_, ...)
      return chosen[method](chosen, ...)
    end
  end
  local function step(wrapped)
    chosen = wrapped and wrapper or twin
    train()
    cutorch.synchronize()
  end
  local _, gradients = model:getParameters()
  return step, gradients:nElement() * gradients:elementSize()
end

---@param name string
local function measure(name)
  local step, bytes = build(name)
  local times, replayed, buckets = { plain = {}, wrapped = {} }, {}, 0
  for _ = 1, TURNS do
    for _, mode in ipairs({ "plain", "wrapped" }) do
      for _ = 1, WARM_UP do
        step(mode == "wrapped")
      end
      local before, sent = gt.counts(), collectives
      for _ = 1, TIMED do
        local began = core.now()
        step(mode == "wrapped")
        table.insert(times[mode], 1e3 * (core.now() - began))
      end
      local after = gt.counts()
      replayed[mode] = (after.replayedLaunches - before.replayedLaunches)
        / (after.launches - before.launches)
      buckets = (collectives - sent) // TIMED
    end
  end
  local plain, wrapped = median(times.plain), median(times.wrapped)
  if rank == 1 then
    io.write(
      ('{"workload": "%s", "ranks": %d, "plain_ms": %.2f, '):format(name, ranks, plain),
      ('"wrapped_ms": %.2f, "cost_percent": %.2f, '):format(wrapped, 100 * (wrapped / plain - 1)),
      ('"gradient_mb": %.1f, "buckets": %d, '):format(bytes / 1e6, buckets),
      ('"replayed": [%.2f, %.2f]}\n'):format(replayed.plain, replayed.wrapped)
    )
  end
end

for _, name in ipairs(#arg > 0 and arg or { "resnet50", "gpt2" }) do
  if not tablex.find(workloads.names, name) then
    error(("the workloads are %s, got %s"):format(table.concat(workloads.names, ", "), name), 0)
  end
  measure(name)
  collectgarbage()
end
