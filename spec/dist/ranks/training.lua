-- Ranks that each take a part of every batch must end where one does that takes all of it.

local common = require("./common")
local gt = require("gt")
local network = require("./network")
local transport = require("gt.dist.transport")
local world = require("gt.dist.world")

local dist, close, refuses = gt.dist, common.close, common.refuses
local rank, ranks = common.rank, common.ranks
local SMALL = { bucketBytes = 2000 }

local function stepping(method, options, sharded)
  return function(model, batches, take)
    local parameters, config = model:getParameters(), options(model)
    local update = sharded and take == dist.shard and dist.sharded(method) or method
    for _, batch in ipairs(batches) do
      update(network.objective(model, batch, take), parameters, config)
    end
    if update ~= method then
      local slice = (config.m or config.dfdx or config.paramVariance):nElement()
      assert(slice <= parameters:nElement() / ranks + 64 * ranks)
      assert(dist.allReduce(slice) == parameters:nElement())
    end
  end
end

local function sgdOptions(model)
  local parameters = model:getParameters()
  local rates = torch.linspace(0.5, 1, parameters:nElement()):typeAs(parameters)
  return { learningRate = 0.05, momentum = 0.9, weightDecay = 0.01, learningRates = rates }
end

local function adamOptions()
  return { learningRate = 0.01, epsilon = 1e-3 }
end

local function groupOptions(model)
  local group = { parameters = gt.nn.vectors(model), weightDecay = 0, learningRateFactor = 2 }
  return { learningRate = 0.01, epsilon = 1e-3, weightDecay = 0.5, groups = { group } }
end

-- Takes the batches in pairs, with no flat vector and no optimiser.
local function accumulating(firstMethod, split)
  return function(model, batches, take)
    take = take == dist.shard and split or take
    for i, batch in ipairs(batches) do
      local method = i % 2 == 1 and model[firstMethod] and firstMethod or "backward"
      if i % 2 == 1 then
        model:zeroGradParameters()
      end
      local input = take(batch[1])
      if input:dim() > 0 then
        network.learn(model, input, take(batch[2]), method)
      else
        model[method](model, input)
      end
      if i % 2 == 0 then
        model:updateParameters(0.05)
      end
    end
  end
end

-- All to one rank, and nothing to the others.
local function lopsided(batch)
  return rank == batch:size(1) % ranks + 1 and batch or batch.new()
end

local WAYS = {
  { "sgd", stepping(optim.sgd, sgdOptions) },
  { "sharded sgd", stepping(optim.sgd, sgdOptions, true) },
  { "sharded adam", stepping(optim.adam, adamOptions, true) },
  { "sharded adamw", stepping(optim.adamw, groupOptions, true) },
  { "sharded adagrad", stepping(optim.adagrad, adamOptions, true) },
  { "two backwards", accumulating("backward", dist.shard) },
  { "backwardLocal", accumulating("backwardLocal", dist.shard) },
  { "empty ranks", accumulating("backward", lopsided) },
  { "empty ranks and backwardLocal", accumulating("backwardLocal", lopsided) },
  {
    "two passes",
    function(model, batches, take)
      for _, batch in ipairs(batches) do
        local input = take(batch[1])
        local gradOutput = model:forward(input):clone():div(input:size(1))
        model:updateGradInput(input, gradOutput)
        model:accUpdateGradParameters(input, gradOutput, 0.02)
      end
    end,
  },
}

local function compare(what, class, tolerance, train)
  local alone, start = network.build(1, class), network.build(1, class):getParameters()
  local model = dist.DataParallel(network.build(rank, class), SMALL)
  if what == "two passes" then -- layer by layer, the tied weight would change between its uses
    alone = nn.Decorator(alone)
    alone.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
  end
  train(alone, network.batches(class), network.whole)
  train(model, network.batches(class), dist.shard)
  local expected, actual = alone:getParameters(), model:getParameters()
  assert(
    (expected:double() - start:double()):abs():max() > 5 * tolerance,
    what .. " learnt nothing"
  )
  close(what .. " in " .. class, expected, actual, tolerance)
  close(what .. " on every rank", dist.broadcast(actual:clone()), actual)
end

for _, way in ipairs(WAYS) do
  compare(way[1], "torch.DoubleTensor", 1e-12, way[2])
  compare(way[1], "torch.CudaTensor", 2e-5, way[2])
end
compare("sharded sgd", "torch.CudaBFloat16Tensor", 1e-2, WAYS[2][2])
compare("a loss scale", "torch.CudaHalfTensor", 2e-3, function(model, batches, take)
  local parameters, gradients = model:getParameters()
  local scaler, criterion = gt.LossScaler({ scale = 64 }), nn.MSECriterion():type(parameters:type())
  local method = take == dist.shard and dist.sharded(optim.sgd) or optim.sgd
  local config = { learningRate = 0.05, momentum = 0.9 }
  for i, batch in ipairs(batches) do
    scaler:step(method, function()
      local input, target = take(batch[1]), take(batch[2])
      local gradOutput = scaler:backward(criterion, model:forward(input), target)
      gradients:zero()
      model:backward(input, i == 2 and rank == ranks and gradOutput:fill(1 / 0) or gradOutput)
      return 0, i == 2 and take ~= dist.shard and gradients:fill(1 / 0) or gradients
    end, parameters, config)
  end
  assert(scaler.skipped == 1) -- an overflow on one rank stops the step on all
end)

-- The wrapper follows its model through conversions, new layers, clones and files.
local model = dist.DataParallel(network.build(rank, "torch.DoubleTensor"), SMALL)
local alone = network.build(1, "torch.DoubleTensor")
for _, change in ipairs({
  function(each)
    return each
  end,
  nn.Module.cuda,
  function(each)
    each:findModules("nn.Sequential")[1]:add(nn.Add(3):cuda()):get(12).bias:zero()
    return each
  end,
  nn.Module.clone,
  function(each)
    return torch.deserialize(torch.serialize(each))
  end,
}) do
  model, alone = change(model), change(alone)
  local batch = network.batches(model:type())[4]
  local _, expected = network.objective(alone, batch, network.whole)()
  close("a changed model", expected, select(2, network.objective(model, batch, dist.shard)()), 1e-5)
end

-- A transformer's embedding gets gradient at both ends of backward.
local function transformer(seed)
  torch.manualSeed(seed)
  return gt.nn.GPT({ vocabulary = 20, context = 4, width = 16, heads = 2, depth = 2 }):cuda()
end
do
  local gradients = {}
  for i, each in ipairs({ transformer(1), dist.DataParallel(transformer(rank), SMALL) }) do
    torch.manualSeed(2)
    local text = torch.LongTensor(5, 5):random(20):cudaLong()
    text = i == 1 and text or dist.shard(text)
    local example = { text:narrow(2, 1, 4):contiguous(), text:narrow(2, 2, 4):contiguous() }
    gradients[i] = select(2, each:getParameters()):zero()
    each:forward(example)
    each:backward(example)
  end
  close("a transformer", gradients[1], gradients[2], 1e-5)
end

-- A script's own container may write its children's gradients after they have run.
local Penalised = torch.class("Penalised", "nn.Decorator")
function Penalised:backward(input, gradOutput)
  self.gradInput = self:get(1):backward(input, gradOutput)
  local last = self:get(1):get(11)
  last.gradWeight:add(0.1, last.weight)
  return self.gradInput
end
do
  local plain = Penalised.new(network.build(1, "torch.DoubleTensor"))
  local wrapped = dist.DataParallel(nn.Sequential():add(plain:clone()), SMALL)
  local batch = network.batches("torch.DoubleTensor")[4]
  local _, expected = network.objective(plain, batch, network.whole)()
  close("a penalty", expected, select(2, network.objective(wrapped, batch, dist.shard)()), 1e-12)
end

local norm = nn.BatchNormalization(2)
norm.running_var:fill(rank + 1)
assert(dist.DataParallel(norm):get(1).running_var[2] == 2)

-- Buckets leave before backward reaches the first layer, but not the tied weight's before its last
-- use. Segments repeat all the same.
if world.mpi or world.nccl then
  local start, sent, seen = transport.start, 0, {}
  function transport.start(...)
    sent = sent + 1
    return start(...)
  end
  local net = model:get(1)
  for _, position in ipairs({ 2, 7 }) do
    net:get(position).backward = function(...)
      seen[position] = sent
      return nn.Module.backward(...)
    end
  end
  local outer = nn.Decorator(net)
  outer.delegatesBackward = true
  function outer.backward(_, ...)
    return net:backward(...)
  end
  local wrapped = dist.DataParallel(outer, SMALL)
  local objective = network.objective(wrapped, network.batches(net:type())[1], dist.shard)
  sent = 0
  objective()
  assert(seen[7] > 0 and seen[7] < seen[2] and seen[2] < sent, "no overlap")
  assert(not rawget(net:get(1), "backward"))

  -- Its weights are aligned, so no operand is a copy whose address might change.
  local chain, x = nn.Sequential(), torch.randn(8, 32):cuda()
  for _ = 1, 3 do
    chain:add(nn.Linear(32, 32)):add(nn.Tanh())
  end
  objective = network.objective(dist.DataParallel(chain:cuda(), SMALL), { x, x }, dist.shard)
  for _ = 1, 4 do
    objective()
  end
  local before = gt.counts()
  objective()
  local after = gt.counts()
  assert(after.graphs == before.graphs, "segments do not repeat")
  assert(after.replayedSegments >= before.replayedSegments + 4, "no replay")
  assert(after.conversions == before.conversions, "the zeros were written")
end

refuses("expected a module", dist.DataParallel, 1)
refuses("options are bucketBytes, dimension", dist.DataParallel, nn.Tanh(), { size = 1 })
refuses("chooses where to evaluate", dist.sharded, optim.lbfgs)
if ranks > 1 then
  refuses(
    "rank 2 is at syncParameters%(9 weights",
    dist.DataParallel,
    nn.Linear(2, rank == 2 and 3 or 2)
  )
  refuses("expected a batch along dimension 1", model.backward, model, 7)
end
common.pass()
