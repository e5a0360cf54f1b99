-- A line search for a step that meets the strong Wolfe conditions: it widens an interval until that
-- holds such a step, and then narrows it (Nocedal and Wright, algorithms 3.5 and 3.6).

local cubicMinimum = require("optim.cubic")

local abs, max, min = math.abs, math.max, math.min

---@class optim.Line
---@field probe fun(t: number): optim.Probe
---@field descends fun(probe: optim.Probe): boolean the loss has fallen enough
---@field flat fun(probe: optim.Probe): boolean the slope has shrunk enough
---@field left integer probes that may still be made

---@param a optim.Probe
---@param b optim.Probe
---@param low number
---@param high number
---@return number t
local function interpolate(a, b, low, high)
  return min(max(cubicMinimum(a, b) or (low + high) / 2, low), high)
end

---@param line optim.Line
---@param start optim.Probe
---@param t number
---@return optim.Probe best
---@return optim.Probe? other the interval's other end, unless `best` will do
local function widen(line, start, t)
  local last, probe = start, line.probe(t)
  while true do
    if not line.descends(probe) or last ~= start and probe.loss >= last.loss then
      return last, probe
    elseif line.flat(probe) or line.left <= 0 then
      return probe
    elseif probe.slope >= 0 then
      return probe, last
    end
    t = interpolate(last, probe, probe.t + 0.01 * (probe.t - last.t), 10 * probe.t)
    last, probe = probe, line.probe(t)
  end
end

---@param line optim.Line
---@param best optim.Probe
---@param other optim.Probe
---@param narrowest number
---@return optim.Probe
local function narrow(line, best, other, narrowest)
  local stalled = false
  while line.left > 0 and abs(other.t - best.t) >= narrowest do
    local low, high = min(best.t, other.t), max(best.t, other.t)
    local t, margin = interpolate(best, other, low, high), 0.1 * (high - low)
    -- A probe close to an end gains little, so two in a row are not allowed.
    local close = min(t - low, high - t) < margin
    if close and (stalled or t == low or t == high) then
      t, close = min(max(t, low + margin), high - margin), false
    end
    stalled = close
    local probe = line.probe(t)
    if not line.descends(probe) or probe.loss >= best.loss then
      other = probe
    elseif line.flat(probe) then
      return probe
    else
      best, other = probe, probe.slope * (other.t - best.t) >= 0 and best or other
    end
  end
  return best
end

---@param objective optim.Objective
---@param x torch.Tensor is moved to the place found
---@param t number the first step to try
---@param direction torch.Tensor
---@param loss number at x, like the gradient and its slope along the direction
---@param gradient torch.Tensor
---@param slope number
---@param options? { c1: number?, c2: number?, tolX: number?, maxIter: integer? } by default 1e-4,
---0.9, 1e-9 and 20
---@return number loss
---@return torch.Tensor gradient
---@return torch.Tensor x
---@return number t
---@return integer evaluations
return function(objective, x, t, direction, loss, gradient, slope, options)
  options = options or {}
  local origin, budget = x:clone(), (options.maxIter or 20) + 1
  local start = { t = 0, loss = loss, slope = slope, gradient = gradient:clone() }
  local line = { left = budget }
  function line.probe(at)
    local there, gradientThere = objective(x:add(origin, at, direction))
    line.left, gradientThere = line.left - 1, gradientThere:clone()
    return { t = at, loss = there, slope = gradientThere:dot(direction), gradient = gradientThere }
  end
  function line.descends(probe)
    return probe.loss <= loss + (options.c1 or 1e-4) * probe.t * slope
  end
  function line.flat(probe)
    return abs(probe.slope) <= -(options.c2 or 0.9) * slope
  end
  local best, other = widen(line, start, t)
  best = other and narrow(line, best, other, (options.tolX or 1e-9) / abs(slope)) or best
  return best.loss, best.gradient, x:add(origin, best.t, direction), best.t, budget - line.left
end
