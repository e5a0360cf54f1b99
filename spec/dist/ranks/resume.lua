-- resume.lua CARRIER FILE LAST: trains on from the checkpoint, if there is one, to batch LAST.

local common = require("./common")
local gt = require("gt")
local network = require("./network")

local dist, file, last = gt.dist, arg[2], tonumber(arg[3])
local CLASS = "torch.CudaTensor"

local function options()
  return { learningRate = 0.01, epsilon = 1e-3 }
end

local run = paths.filep(file) and torch.load(file, { functions = true })
  or { model = dist.DataParallel(network.build(1, CLASS)), optim = { state = options() }, done = 0 }
local method, batches = dist.sharded(optim.adam), network.batches(CLASS)
local parameters = run.model:getParameters()
for i = run.done + 1, last do
  method(network.objective(run.model, batches[i], dist.shard), parameters, run.optim.state)
  run.done = i
  dist.save(file, run)
end

local alone, state = network.build(1, CLASS), options()
for i = 1, last do
  optim.adam(network.objective(alone, batches[i], network.whole), alone:getParameters(), state)
end
common.close("the weights", alone:getParameters(), parameters, 2e-5)
common.close("the saved state", state.v, torch.load(file, { functions = true }).optim.state.v, 1e-6)
common.close("the whole state", state.m, dist.whole(run.optim.state).m, 1e-5)
common.refuses("No such file", dist.save, file .. ".absent/file", run)
if common.ranks > 1 then
  local foreign = dist.exchange(run.optim.state)[common.rank % common.ranks + 1]
  common.refuses("the slice of rank %d of %d", method, error, parameters, foreign)
end

-- The same through gt.checkpoint, with gt.data's position in an epoch whose last batch is short.
local function start(shard)
  local model = network.build(1, CLASS)
  local samples = { batches[4][1]:float(), batches[4][2]:float() }
  return {
    model = shard and dist.DataParallel(model) or model,
    state = options(),
    data = gt.data.loader({
      tensors = samples,
      batchSize = 5,
      types = { CLASS, CLASS },
      rank = shard and common.rank or 1,
      ranks = shard and common.ranks or 1,
    }),
    done = 0,
  }
end

local function train(parts, update)
  for _ = parts.done + 1, last + 1 do
    local batch = { select(2, parts.data:next()) }
    update(
      network.objective(parts.model, batch, network.whole),
      parts.model:getParameters(),
      parts.state
    )
  end
  parts.done = last + 1
  return (parts.model:getParameters())
end

local parts = start(true)
assert(gt.checkpoint.resume(file .. ".parts", parts) == (last > 2))
common.close("the parts", train(start(false), optim.adam), train(parts, method), 2e-5)
gt.checkpoint.save(file .. ".parts", parts)
common.pass()
