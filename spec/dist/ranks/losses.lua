-- Losses that are no mean over samples must still give the gradient that one process gets.

local common = require("./common")
local gt = require("gt")

local dist, close, rank, ranks = gt.dist, common.close, common.rank, common.ranks

local function whole(batch)
  return batch
end

-- All to the last two ranks, unevenly.
local function lopsided(batch)
  local first, count = rank == ranks and 2 or 1, rank == ranks and batch:size(1) - 1 or 1
  return rank >= ranks - 1 and batch:narrow(1, first, count) or batch.new()
end

-- learn(model, take, input) runs forward and backward on the part of each tensor that `take` gives.
local function compare(what, alone, input, learn)
  local spread = dist.DataParallel(alone:clone())
  local expected, actual = select(2, alone:getParameters()), select(2, spread:getParameters())
  expected:zero()
  learn(alone, whole, input)
  assert(expected:norm() > 0)
  for _, take in ipairs({ dist.shard, lopsided }) do
    actual:zero()
    if take(input):dim() > 0 then
      learn(spread, take, take(input))
    else
      spread:backward(take(input))
    end
    close(what, expected, actual, 1e-12)
  end
end

torch.manualSeed(1)
local x, y = torch.randn(7, 4), torch.randn(7, 3)
local labels, padded = torch.LongTensor({ 1, 1, 1, 2, 3, 3, 2 }), torch.LongTensor(7):fill(-100)
padded[1], padded[2], padded[7] = 1, 2, 3
local weights = torch.Tensor({ 0.1, 1, 5 })

local both = nn.MultiCriterion():add(nn.CrossEntropyCriterion(weights))
both:add(nn.MultiMarginCriterion(), 2)
for _, case in ipairs({
  { "class weights", nn.CrossEntropyCriterion(weights), labels },
  { "ignored labels", nn.ClassNLLCriterion(), padded },
  { "a sum over classes", nn.CrossEntropyCriterion(nil, false), labels },
  { "a sum of squares", nn.MSECriterion(false), y },
  { "two divisors", both, labels },
}) do
  local what, criterion, target = table.unpack(case)
  compare(what, nn.Linear(4, 3), x, function(model, take, input)
    criterion:forward(model:forward(input), take(target))
    model:backward(input, criterion:backward(model.output, take(target)))
  end)
  compare(what .. " under gt.grad", nn.Linear(4, 3), x, function(model, take, input)
    gt.grad(function()
      return criterion:forward(model:forward(input), take(target))
    end)({})
  end)
end

for _, case in ipairs({
  { padded, { weights = weights } },
  { labels, { reduction = "sum" } },
  { gt.softmax(y), { weights = weights } },
}) do
  compare("gt.crossEntropy", nn.Linear(4, 3), x, function(model, take, input)
    local _, loss = gt.grad(function()
      return gt.crossEntropy(model:forward(input), take(case[1]), case[2])
    end)({})
    close("its value", gt.crossEntropy(model.output, take(case[1]), case[2]), loss, 1e-12)
  end)
end

compare("a script's sum of losses on a copy", nn.Linear(4, 3), x, function(model, take, input)
  local output, first, second =
    model:forward(input):clone(), nn.ClassNLLCriterion(), nn.MSECriterion()
  first:forward(output, take(padded))
  local gradient = first:backward(output, take(padded)):mul(0.5)
  model:backward(input, gradient:add(second:backward(output, take(y))))
end)

local penalised = nn.Sequential():add(nn.Linear(4, 3)):add(nn.L1Penalty(0.1))
compare("a penalty inside the model", penalised, x, function(model, take, input)
  model:backward(input, nn.MSECriterion():backward(model:forward(input), take(y)))
end)

local tokens, targets = torch.LongTensor(4, 8):random(10), torch.LongTensor(4, 8):random(10)
targets[{ 1, { 2, 8 } }] = -100
local transformer = gt.nn.GPT({ vocabulary = 10, context = 8, width = 8, heads = 2, depth = 1 })
compare("counted tokens", transformer, tokens, function(model, take, input)
  local batch = { input, take(targets) }
  model:forward(batch)
  model:backward(batch)
end)

-- Ranks with one seed draw different masks, anew on each step, and stay in step with each other.
for _, class in ipairs({ "torch.FloatTensor", "torch.CudaTensor" }) do
  torch.manualSeed(1)
  local model = dist.DataParallel(nn.Sequential():add(nn.Dropout()):type(class))
  local input = torch.ones(rank, 64):type(class)
  local masks = dist.allGather(model:forward(input)[{ { 1 } }]:float())
  assert(not masks[1]:equal(masks[2]), "two ranks drew one mask")
  assert(not model:forward(input)[1]:float():equal(masks[rank]), "a mask was drawn twice")
  local drawn = torch.random()
  assert(dist.allReduce(drawn, "max") == drawn, "the ranks' generators have parted")
end

-- Frozen weights are made alike too, also those that lie beside an adapter's margin.
torch.manualSeed(rank)
local adapted = gt.nn.addLoRA(gt.nn.Linear(2, 8):cuda())
dist.DataParallel(adapted)
local total = adapted.weight:sum()
assert(dist.allReduce(total, "max") == total, "the frozen weights differ")

common.refuses("does not take", dist.sharded, optim.adam, { stage = 2 })
common.refuses("unknown option 'lr'", dist.sharded(optim.adamw), function(point)
  return 0, point
end, torch.ones(9), { lr = 1 })
common.pass()
