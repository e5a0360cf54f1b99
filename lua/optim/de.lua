-- Differential evolution (Storn and Price, 1997; DE/best/1/bin), which needs no gradient.
--
-- It visits the points that Torch7 does, and so keeps three quirks: the random numbers are always
-- those of seed 1; the first leader is the worst member; and the forced crossover picks a member
-- rather than a coordinate.

local errors = require("gtrun.base.errors")
local newSearch = require("optim.search")
local step = require("optim.step")
local torch = require("torch")

---@param random torch.Generator
---@param count integer
---@param taken table<integer, boolean> gets the result
---@return integer member not among those taken
local function drawOther(random, count, taken)
  local member = torch.random(random, 1, count)
  if taken[member] then
    return drawOther(random, count, taken)
  end
  taken[member] = true
  return member
end

---@param random torch.Generator
---@param members torch.Tensor one in each row
---@param i integer
---@param leader torch.Tensor
---@param config table
---@return torch.Tensor child member i, crossed with the leader moved by a difference of two others
local function breed(random, members, i, leader, config)
  local count, length, taken = members:size(1), members:size(2), { [i] = true }
  local to = members[drawOther(random, count, taken)]
  local from = members[drawOther(random, count, taken)]
  local mutant = leader + (to - from) * (config.scaleFactor or 0.5)
  local whole = torch.random(random, 1, length) == i
  local kept = torch.DoubleTensor(length):uniform(random, 0, 1):ge(config.crossoverRate or 0.9)
  return whole and mutant or mutant:maskedCopy(kept, members[i][kept])
end

---It starts from a fixed random population, whatever `x` holds. The options are `popsize` (10 for
---each element), `scaleFactor` (0.5), `crossoverRate` (0.9), `maxFEs` (10000) evaluations, and the
---first population's range, `minRegion` (-30) to `maxRegion` (30).
---@param objective fun(x: torch.Tensor): number
---@param x torch.Tensor becomes the best point found
---@param config? table the options
---@return torch.Tensor x
---@return torch.Tensor losses
return function(objective, x, config)
  step.checkParameters("de", x)
  config = config or {}
  local size = config.popsize or (10 * x:nElement())
  local budget = tonumber(config.maxFEs or config.maxEval) or 1e4
  if size < 3 or budget < size then
    errors.raise("de: expected a popsize from 3 to maxFEs, got %s and %s", size, budget)
  end
  local search, random = newSearch("de", objective, x), torch.Generator()
  torch.manualSeed(random, 1)
  local members, scores = torch.DoubleTensor(size, x:nElement()), torch.DoubleTensor(size)
  members:uniform(random, config.minRegion or -30, config.maxRegion or 30)
  for i = 1, size do
    scores[i] = search.score(members[i])
  end
  local worst = select(2, scores:max(1))[1]
  local leader, lead = members[worst]:clone(), scores[worst]
  while #search.losses < budget do
    local parents, guide = members:clone(), leader
    for i = 1, math.min(size, math.ceil(budget - #search.losses)) do
      local child = breed(random, parents, i, guide, config)
      local score = search.score(child)
      if score <= scores[i] then
        members[i], scores[i] = child, score
        leader, lead = score < lead and child or leader, math.min(score, lead)
      end
    end
  end
  return x:copy(search.best), torch.DoubleTensor(search.losses)
end
