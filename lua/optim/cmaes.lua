-- CMA-ES (Hansen, "The CMA Evolution Strategy: A Tutorial"), which needs no gradient.

local errors = require("gtrun.base.errors")
local newSearch = require("optim.search")
local step = require("optim.step")
local torch = require("torch")

local exp, floor, log, max, min, sqrt =
  math.exp, math.floor, math.log, math.max, math.min, math.sqrt
local Double, sort = torch.DoubleTensor, table.sort

---The tutorial's default weights and learning rates, and the distribution to start from.
---@param mean torch.Tensor
---@param sigma number
---@param size integer of the population
---@return table strategy
local function newStrategy(mean, sigma, size)
  local n, weights =
    mean:size(1), Double():range(1, size // 2):log():neg():add(log((size + 1) / 2))
  weights:div(weights:sum())
  local mass = 1 / weights:dot(weights)
  local s = { n = n, mean = mean, sigma = sigma, weights = weights, mass = mass, generation = 0 }
  s.cc, s.cs = (4 + mass / n) / (n + 4 + 2 * mass / n), (mass + 2) / (n + mass + 5)
  s.c1 = 2 / ((n + 1.3) ^ 2 + mass)
  s.cmu = min(1 - s.c1, 2 * (mass - 2 + 1 / mass) / ((n + 2) ^ 2 + mass))
  s.damping = 1 + 2 * max(0, sqrt((mass - 1) / (n + 1)) - 1) + s.cs
  s.expectedNorm = sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
  s.path, s.sigmaPath, s.covariance = Double(n):zero(), Double(n):zero(), Double():eye(n)
  s.axes, s.lengths = Double():eye(n), Double(n):fill(1)
  return s
end

---@param s table the strategy
---@param moves torch.Tensor[] from the mean, in units of sigma, the best first
local function adapt(s, moves)
  local shift = Double(s.n):zero()
  for i = 1, s.weights:size(1) do
    shift:add(s.weights[i], moves[i])
  end
  s.generation = s.generation + 1
  s.mean:add(s.sigma, shift)
  local whitened = s.axes * (s.axes:t() * shift):cdiv(s.lengths)
  s.sigmaPath:mul(1 - s.cs):add(sqrt(s.cs * (2 - s.cs) * s.mass), whitened)
  local stride = s.sigmaPath:norm() / s.expectedNorm
  local steady = stride / sqrt(1 - (1 - s.cs) ^ (2 * s.generation)) < 1.4 + 2 / (s.n + 1)
  s.path:mul(1 - s.cc):add(steady and sqrt(s.cc * (2 - s.cc) * s.mass) or 0, shift)
  s.covariance:mul(1 - s.c1 - s.cmu + (steady and 0 or s.c1 * s.cc * (2 - s.cc)))
  s.covariance:addr(s.c1, s.path, s.path)
  for i = 1, s.weights:size(1) do
    s.covariance:addr(s.cmu * s.weights[i], moves[i], moves[i])
  end
  s.sigma = s.sigma * exp(min(1, s.cs / s.damping * (stride - 1)))
  local variances, axes = torch.symeig(s.covariance, "V")
  s.lengths, s.axes = variances:cmax(0):sqrt(), axes
end

---@param s table the strategy
---@return boolean whether the distribution has shrunk to a point or a plane, or has run away
local function exhausted(s)
  local longest = s.sigma * s.lengths:max()
  return longest < 1e-11 or longest > 1e100 or s.lengths:max() > 1e7 * s.lengths:min()
end

---For n parameters, the options are `sigma` (0.5), the first spread; `popsize` (4 + 3 log n);
---`maxEval` (1000 n^2); `ftarget`, a loss at which to stop; and `verb_disp` (0), the generations
---between lines of progress. The losses are the best so far after each generation. It follows the
---paper, and visits other points than Torch7's does.
---@param objective fun(x: torch.Tensor): number
---@param x torch.Tensor becomes the best point found
---@param config? table the options
---@param state? table holds the options in place of config, if it is given
---@return torch.Tensor x
---@return number[] losses
---@return integer evaluations
return function(objective, x, config, state)
  step.checkParameters("cmaes", x)
  config = state or config or {}
  local n, sigma = x:nElement(), config.sigma or 0.5
  local size = floor(config.popsize or (4 + 3 * log(n)))
  if not (sigma > 0 and size >= 2) then
    errors.raise("cmaes: expected a sigma above 0 and a popsize from 2, got %s and %s", sigma, size)
  end
  local search = newSearch("cmaes", objective, x)
  local s, history = newStrategy(search.start:clone(), sigma, size), { search.score(search.start) }
  local budget, target = config.maxEval or (1000 * n * n), config.ftarget or -math.huge
  while #search.losses + size <= budget and search.lowest > target and not exhausted(s) do
    local moves, scores = {}, {}
    for i = 1, size do
      moves[i] = s.axes * Double(n):normal():cmul(s.lengths)
      scores[moves[i]] = search.score(torch.add(s.mean, s.sigma, moves[i]))
    end
    sort(moves, function(a, b)
      return scores[a] < scores[b]
    end)
    adapt(s, moves)
    history[#history + 1] = search.lowest
    if (config.verb_disp or 0) > 0 and s.generation % config.verb_disp == 0 then
      io.write(
        ("%d evaluations: loss %g, sigma %g\n"):format(#search.losses, search.lowest, s.sigma)
      )
    end
  end
  return x:copy(search.best), history, #search.losses
end
