-- The minimum, within bounds, of the polynomial through some values and slopes.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local Double, huge, ipairs = torch.DoubleTensor, math.huge, ipairs

---@param points number[][]
---@return number[] coefficients from the constant up
local function fit(points)
  local facts = {}
  for _, point in ipairs(points) do
    for order = 0, 1 do
      local value = point[order + 2]
      facts[#facts + 1] = value == value and { at = point[1], order = order, value = value } or nil
    end
  end
  local system, values = Double(#facts, #facts):zero(), Double(#facts, 1)
  for row, fact in ipairs(facts) do
    values[row] = fact.value
    for power = fact.order, #facts - 1 do
      system[row][power + 1] = power ^ fact.order * fact.at ^ (power - fact.order)
    end
  end
  return torch.gesv(values, system):select(2, 1):totable()
end

---@param coefficients number[]
---@return number[] places the real parts of the derivative's roots, from its companion matrix
local function turningPoints(coefficients)
  local degree = #coefficients - 2
  while degree > 0 and coefficients[degree + 2] == 0 do
    degree = degree - 1
  end
  if degree < 1 then
    return {}
  end
  local companion = Double(degree, degree):zero()
  for i = 1, degree do
    companion[i][degree] = -i * coefficients[i + 1] / ((degree + 1) * coefficients[degree + 2])
    if i > 1 then
      companion[i][i - 1] = 1
    end
  end
  return torch.eig(companion, "N"):select(2, 1):totable()
end

---@param points torch.Tensor rows of a place, the value and the slope there; NaN if unknown
---@param low? number the lowest of the places by default
---@param high? number the highest by default
---@return number place
---@return number value
return function(points, low, high)
  if not (torch.isTensor(points) and points:dim() == 2 and points:size(2) == 3) then
    errors.raise("polyinterp: expected an Nx3 tensor, got %s", errors.describe(points))
  end
  local coefficients = fit(points:totable())
  local candidates = turningPoints(coefficients)
  low, high = low or points:select(2, 1):min(), high or points:select(2, 1):max()
  table.move({ low, high }, 1, 2, #candidates + 1, candidates)
  local best, lowest = (low + high) / 2, huge
  for _, place in ipairs(candidates) do
    local value = 0
    for i = #coefficients, 1, -1 do
      value = value * place + coefficients[i]
    end
    if place >= low and place <= high and value < lowest then
      best, lowest = place, value
    end
  end
  return best, lowest
end
