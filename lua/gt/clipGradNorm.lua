-- gt.clipGradNorm: limits the norm of a gradient without waiting for the device.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local torch = require("torch")

---Scales the gradient, in place, so that its 2-norm is at most `limit`.
---@param gradient torch.Tensor such as the second result of getParameters
---@param limit number
---@return torch.Tensor norm one element, beside the gradient: its norm before the call
return function(gradient, limit, ...)
  if not torch.isTensor(gradient) then
    errors.raise("clipGradNorm: expected a tensor, got %s", errors.describe(gradient))
  elseif not (type(limit) == "number" and limit > 0) then
    errors.raise("clipGradNorm: expected a limit above 0, got %s", tostring(limit))
  elseif ... ~= nil then
    errors.raise("clipGradNorm: takes nothing after the limit; the norm is always the 2-norm")
  end
  local norm = precision.wideBuffer(nil, gradient)
  kernels.clip_norm(norm, gradient, limit)
  return norm
end
