-- Polak-Ribiere conjugate gradients, with the line search of Rasmussen's `minimize`.

local cubicMinimum = require("optim.cubic")
local inFloat = require("optim.inFloat")

local max, min, setmetatable = math.max, math.min, setmetatable

local DEFAULTS = { maxIter = 20, rho = 0.01, sig = 0.5, int = 0.1, ext = 3, ratio = 100 }

---A shorter step, between a probe that was too short and one that was too long.
---@param start optim.Probe
---@param short optim.Probe
---@param long optim.Probe
---@param margin number the share of the interval to stay clear of at each end
---@return number t
local function shorten(start, short, long, margin)
  local width, t = long.t - short.t, cubicMinimum(short, long)
  if long.loss > start.loss then -- too steep for a cubic: fit a parabola
    t = short.t - 0.5 * short.slope * width ^ 2 / (long.loss - short.loss - short.slope * width)
  end
  t = t and t - t == 0 and t or short.t + width / 2
  return min(max(t, short.t + margin * width), long.t - margin * width)
end

---A longer step than that of `probe`.
---@param short optim.Probe the one before it
---@param probe optim.Probe
---@param limit? number a step that is known to be too long
---@param options table
---@return number t
local function lengthen(short, probe, limit, options)
  local t = cubicMinimum(short, probe)
  if not t or t < probe.t or limit and t > limit then
    return limit and (probe.t + limit) / 2 or probe.t * options.ext
  elseif not limit and t > probe.t * options.ext then
    return probe.t * options.ext
  end
  local least = probe.t + options.int * (probe.t - short.t)
  return t < least and least or limit and min(t, limit - options.int * (limit - probe.t)) or t
end

---@param look fun(t: number): optim.Probe
---@param start optim.Probe
---@param t number the first step to try
---@param budget number of probes after the first
---@param options table
---@return optim.Probe? found nil if the search failed
local function searchLine(look, start, t, budget, options)
  local short, probe, limit = start, look(t), nil
  while true do
    local fell = probe.loss <= start.loss + probe.t * options.rho * start.slope and budget > -100
    if fell and probe.slope <= -options.sig * start.slope then
      if probe.slope > options.sig * start.slope then
        return probe
      end
      if budget == 0 then -- as in Torch7, a fractional budget never stops a search that descends
        return nil
      end
      short, t = probe, lengthen(short, probe, limit, options)
    elseif budget > 0 then
      limit, t = probe.t, shorten(start, short, probe, options.int)
    else
      return nil
    end
    probe, budget = look(t), budget - 1
  end
end

---`(objective, x [, config])`
---A call takes several steps, and returns `x`, the losses, and the count of evaluations. Its
---options are:
---
---- `maxIter` (20) evaluations for each line, and `maxEval` (1.25 `maxIter`) in all;
---- `rho` (0.01) and `sig` (0.5), of the Wolfe conditions;
---- `int` (0.1), `ext` (3) and `ratio` (100), which limit how a step changes.
return inFloat("cg", function(objective, x, config)
  local options = setmetatable({}, {
    __index = function(_, name)
      return config[name] or DEFAULTS[name]
    end,
  })
  local budget, evaluations = config.maxEval or (1.25 * options.maxIter), 0
  local origin, direction = x:clone(), x:clone():zero()
  local function look(t)
    local loss, gradient = objective(x:add(origin, t, direction))
    evaluations = evaluations + 1
    return { t = t, loss = loss, gradient = gradient:clone(), slope = gradient:dot(direction) }
  end

  local here = look(0)
  local losses, failed = { here.loss }, false
  local function restart()
    here.t, here.slope = 0, direction:neg(here.gradient):dot(here.gradient)
    return 1 / (1 - here.slope)
  end
  local t = restart()
  while evaluations < budget do
    local found = searchLine(look, here, t, min(options.maxIter, budget - evaluations - 1), options)
    if found then
      local old, new, slope = here.gradient, found.gradient, here.slope
      origin:copy(x)
      direction:mul((new:dot(new) - old:dot(new)) / old:dot(old)):csub(new)
      here, t, losses[#losses + 1] = found, found.t, found.loss
      here.t, here.slope = 0, new:dot(direction)
      if here.slope > 0 then
        restart()
      end
      t = t * min(options.ratio, slope / (here.slope - 1e-308))
    elseif failed then
      break
    else
      t = restart()
    end
    failed = not found
  end
  return x:copy(origin), losses, evaluations
end, true)
