-- Compares a function's gradient with central differences.

local step = require("optim.step")

---@param objective optim.Objective
---@param x torch.Tensor contiguous; use doubles
---@param eps? number 1e-7 by default
---@return number difference the norm of the two's difference over that of their sum
---@return torch.Tensor gradient
---@return torch.Tensor estimate
return function(objective, x, eps)
  eps = eps or 1e-7
  local _, gradient = step.evaluate("checkgrad", objective, x)
  gradient = gradient:clone()
  local elements, estimate = x:view(-1), gradient:clone()
  local slopes = estimate:view(-1)
  for i = 1, elements:size(1) do
    local value = elements[i]
    elements[i] = value + eps
    local above = objective(x)
    elements[i] = value - eps
    slopes[i] = (above - objective(x)) / (2 * eps)
    elements[i] = value
  end
  return gradient:dist(estimate) / (gradient + estimate):norm(), gradient, estimate
end
