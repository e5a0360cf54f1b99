-- What the criteria that are composed of tensor ops share. Their arithmetic is at least float.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local parts = require("gtrun.base.parts")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local max, sqrt, type = math.max, math.sqrt, type

local loss = {}

---@param criterion table
---@param input any
---@return torch.Tensor copy
function loss.input(criterion, input)
  check.tensor("input", input)
  if input:nElement() == 0 then
    errors.raise("expected an input with elements, got %s", errors.describe(input))
  end
  return scratch.widen(criterion, "input", input)
end

---@param criterion table
---@param target any a number or a tensor of any class
---@param like torch.Tensor
---@return torch.Tensor copy with the class and size of `like`
function loss.target(criterion, target, like)
  local buffer = scratch.like(criterion, "target", like):resizeAs(like)
  if type(target) == "number" then
    return buffer:fill(target)
  end
  check.tensor("target", target)
  if target:nElement() ~= like:nElement() then
    errors.raise(
      "expected a target of %d elements, got %s",
      like:nElement(),
      errors.describe(target)
    )
  end
  return buffer:copy(target)
end

---@param criterion table
---@param target any a number or a tensor of any class
---@param rows torch.Tensor samples x classes
---@return torch.Tensor labels a column of longs
function loss.labels(criterion, target, rows)
  precision.checkIds("labels", target, rows:size(2))
  local like = scratch.longs(criterion, "labels", rows):resizeAs(rows:narrow(2, 1, 1))
  return loss.target(criterion, target, like)
end

---@param criterion table
---@param input any
---@param target any
---@return torch.Tensor input
---@return torch.Tensor target
function loss.operands(criterion, input, target)
  local wide = loss.input(criterion, input)
  return wide, loss.target(criterion, target, wide)
end

---@param criterion table
---@param input any two tensors
---@return torch.Tensor first minus second
function loss.difference(criterion, input)
  check.pair("input", input)
  return loss.input(criterion, input[1]):csub(scratch.widen(criterion, "second", input[2]))
end

local LINEAR_FROM = 40 -- beyond this, log(1 + exp(x)) is x even in double

---@param x torch.Tensor
---@return torch.Tensor x overwritten by log(1 + exp(x))
function loss.softplus(x)
  kernels.softplus(x, x, 1, LINEAR_FROM)
  return x
end

---Multiplies terms by weights, where a weight of 0 leaves out even an infinite term.
---@param terms torch.Tensor
---@param weights torch.Tensor
---@return torch.Tensor terms
function loss.weigh(terms, weights)
  kernels.shrink_grad(terms, terms, weights, 0)
  return terms:cmul(weights)
end

---Sets the criterion's output.
---@param criterion table
---@param terms torch.Tensor
---@param count? integer to average over; that of the terms by default
---@return number loss
function loss.total(criterion, terms, count)
  criterion.output = terms:sum() / (criterion.sizeAverage and (count or terms:nElement()) or 1)
  return criterion.output
end

---The factor on a criterion's slopes. It takes in the mean, a loss scale, the weight of this rank's
---part of the batch, and the power of two that keeps a half gradient in range.
---@param input torch.Tensor
---@param count? number that the loss divides by; nil for a sum
---@param scale? number
---@param slope? number about how large the slopes are; 1 by default
---@return number factor
---@return integer exponent for precision.declare
function loss.factor(input, count, scale, slope)
  local factor = (scale or 1) / (count or 1) * (parts.weigh and parts.weigh(input, count) or 1)
  local exponent = precision.exponentFor(input, factor, slope)
  return factor * 2 ^ exponent, exponent
end

-- The last forward may have been of other data, so a small loss is trusted only this far.
local SMALLEST_SLOPE = 2 ^ -6

---How large the slopes of a squared error are, which the last loss tells without a wait.
---@param criterion table
---@param input torch.Tensor
---@return number slope
function loss.squareSlope(criterion, input)
  local last = criterion.output
  if not (type(last) == "number" and last > 0) then
    return 1
  end
  return max(2 * sqrt(criterion.sizeAverage and last or last / input:nElement()), SMALLEST_SLOPE)
end

---Sets the criterion's gradInput from the slopes of its terms.
---@param criterion table
---@param input any a tensor; or two whose difference the loss depends on
---@param slopes torch.Tensor
---@param scale? number
---@param count? integer
---@param slope? number about how large they are; 1 by default
---@return any gradInput
function loss.gradient(criterion, input, slopes, scale, count, slope)
  count = criterion.sizeAverage and (count or slopes:nElement()) or nil
  local isPair = type(input) == "table"
  local factor, exponent = loss.factor(isPair and input[1] or input, count, scale, slope)
  slopes:mul(factor)
  if isPair then
    local pair = scratch.list(criterion.gradInput, input)
    precision.declare(pair[1]:resizeAs(input[1]):copy(slopes), exponent)
    precision.declare(pair[2]:resizeAs(input[2]):copy(slopes):neg(), exponent)
    criterion.gradInput = pair
  else
    local gradInput = criterion.gradInput --[[@as torch.Tensor]]
    precision.declare(gradInput:resizeAs(input):copy(slopes), exponent)
  end
  return criterion.gradInput
end

---Backward of a criterion inside another.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@param scale? number
---@return any gradInput
---@return number factor that it still lacks
function loss.inner(criterion, input, target, scale)
  local update = criterion.updateGradInput --[[@as function]]
  if scale and precision.takesScale[update] then
    return update(criterion, input, target, scale), 1
  end
  return update(criterion, input, target), scale or 1
end

return loss
