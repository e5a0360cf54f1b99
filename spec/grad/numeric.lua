-- Central differences, and a loss that gives each element of a result a weight of its own.

local gt = require("gt")

local numeric = {}

local STEP = 1e-5

-- Multiples of 1/8, which every floating type holds.
local function weights(count, phase)
  return torch.range(1, count):mul(phase):sin():mul(8):ceil():add(-0.5):div(4):double()
end

-- A traced loss from a result of any shape.
function numeric.weighted(result, phase)
  if type(result) == "number" then -- under gt.trace an element is one
    return result * weights(1, phase or 1.7)[1]
  end
  local each = weights(result:nElement(), phase or 1.7):typeAs(result):view(result:size())
  return torch.cmul(result, each):sum()
end

-- The gradients of f(inputs), which gives a number, for a list of contiguous double tensors.
function numeric.gradients(f, inputs)
  local gradients = {}
  for i, input in ipairs(inputs) do
    gradients[i] = torch.DoubleTensor(input:size())
    local values, slopes = input:view(-1), gradients[i]:view(-1)
    for j = 1, values:size(1) do
      local value = values[j]
      values[j] = value + STEP
      local above = f(inputs)
      values[j] = value - STEP
      slopes[j] = (above - f(inputs)) / (2 * STEP)
      values[j] = value
    end
  end
  return gradients
end

-- The same for a traced loss.
function numeric.ofLoss(loss, inputs)
  local traced = gt.trace(loss)
  return numeric.gradients(function(values)
    return traced(values)[1]
  end, inputs)
end

-- A loss whose gradient holds second derivatives of `loss`: a weighted sum of its gradients.
function numeric.slopeOf(loss)
  local gradient = gt.grad(loss)
  return function(inputs)
    local total = 0
    for i, slope in ipairs((gradient(inputs))) do
      total = total + numeric.weighted(slope, 2.3 + i)
    end
    return total
  end
end

-- Central differences of that, through first derivatives that are not nested.
function numeric.ofSlope(loss, inputs)
  return numeric.gradients(numeric.slopeOf(loss), inputs)
end

return numeric
