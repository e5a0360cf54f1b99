-- Differential evolution (Storn and Price, 1997; DE/rand/1/bin), which needs no gradient. The first
-- population is x and points within 30 of it. Its results are x and a tensor of all the losses.
-- Options: popsize (10 for each element), scaleFactor (0.5), crossoverRate (0.9), maxFEs (10000).

local errors = require("gt.errors")
local newSearch = require("optim.search")
local step = require("optim.step")
local torch = require("torch")

local SPREAD = 30

---@param members torch.Tensor one in each row
---@param i integer
---@param config table
---@return torch.Tensor trial member i, crossed with a mutant made of three others
local function breed(members, i, config)
  local order, others = torch.LongTensor():randperm(members:size(1) - 1), {}
  for k = 1, 3 do
    others[k] = members[order[k] + (order[k] >= i and 1 or 0)]
  end
  local mutant = others[1] + (others[2] - others[3]) * (config.scaleFactor or 0.5)
  local crossed = mutant:clone():bernoulli(config.crossoverRate or 0.9)
  crossed[torch.random(crossed:size(1))] = 1
  return mutant:csub(members[i]):cmul(crossed):add(members[i])
end

---@param objective fun(x: torch.Tensor): number
---@param x torch.Tensor becomes the best point found
---@param config? table
---@return torch.Tensor x
---@return torch.Tensor losses
return function(objective, x, config)
  step.checkParameters("de", x)
  config = config or {}
  local size, budget = config.popsize or (10 * x:nElement()), config.maxFEs or config.maxEval or 1e4
  if size < 4 or budget < size then
    errors.raise("de: expected a popsize from 4 to maxFEs, got %s and %s", size, budget)
  end
  local search, scores = newSearch("de", objective, x), {}
  local members = torch.DoubleTensor(size, x:nElement()):uniform(-SPREAD, SPREAD)
  members[1]:zero()
  for i = 1, size do
    scores[i] = search.score(members[i]:add(search.start))
  end
  for trial = 0, budget - size - 1 do
    local i = trial % size + 1
    local child = breed(members, i, config)
    local score = search.score(child)
    if score <= scores[i] then
      members[i], scores[i] = child, score
    end
  end
  return x:copy(search.best), torch.DoubleTensor(search.losses)
end
