-- Binary cross-entropy between probabilities and targets.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local EPSILON = 1e-12

-- A half probability of exactly 0 or 1 gets the slope of one that is this far from it.
local HALF_SPACING = 2 ^ -11
-- Slopes reach 2^24 for the smallest half, so they need more room than other criteria's. The mean of
-- this many leaves that room anyway.
local STEEP, MANY = 2 ^ 4, 2 ^ 18

---    loss = -mean(w * (target * log(input) + (1 - target) * log(1 - input)))
---
---The input holds probabilities, as `nn.Sigmoid` gives them, and the target as many numbers from 0
---to 1. 1e-12 is added inside each logarithm, and the arithmetic is at least float. For logits,
---`nn.MultiLabelSoftMarginCriterion` is more accurate.
---@class nn.BCECriterion : nn.Criterion
---@field weights? torch.Tensor one for each element of a sample
---@field sizeAverage boolean
local BCECriterion, parent = torch.class("nn.BCECriterion", "nn.Criterion", nn)

---@param weights? torch.Tensor w, one for each element of a sample; 1 by default
---@param sizeAverage? boolean true by default
function BCECriterion:__init(weights, sizeAverage)
  parent.__init(self)
  if weights then
    check.tensor("weights", weights)
  end
  self.weights, self.sizeAverage = weights or nil, sizeAverage ~= false
end

---@param self nn.BCECriterion
---@param name string
---@param source torch.Tensor
---@param input torch.Tensor
---@return torch.Tensor copy of the source, in a wide buffer shaped like the input
local function widen(self, name, source, input)
  self[name] = precision.wideBuffer(self[name], input)
  return self[name]:resizeAs(input):copy(source)
end

---@param self nn.BCECriterion
---@param input torch.Tensor
---@param target torch.Tensor
---@return torch.Tensor yes input + EPSILON
---@return torch.Tensor no 1 - input + EPSILON
---@return torch.Tensor wanted the target
local function operands(self, input, target)
  check.tensor("target", target)
  local yes, no = widen(self, "_yes", input, input), widen(self, "_no", input, input)
  return yes:add(EPSILON), no:neg():add(1):add(EPSILON), widen(self, "_target", target, input)
end

---@param self nn.BCECriterion
---@param terms torch.Tensor
---@return torch.Tensor terms times the weights
local function weigh(self, terms)
  if not self.weights then
    return terms
  end
  local row = self.weights:typeAs(terms):contiguous():view(1, -1)
  local samples = terms:nElement() // row:size(2)
  return terms:cmul(samples > 1 and row:expand(samples, row:size(2)) or row)
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function BCECriterion:updateOutput(input, target)
  local yes, no, wanted = operands(self, input, target)
  local sum = weigh(self, yes:log():csub(no:log()):cmul(wanted):add(no)):sum()
  if sum ~= sum and (input:min() < 0 or input:max() > 1) then
    errors.raise("expected probabilities from 0 to 1, got %g to %g", input:min(), input:max())
  end
  self.output = -sum / (self.sizeAverage and input:nElement() or 1)
  return self.output
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return torch.Tensor gradInput
function BCECriterion:updateGradInput(input, target, scale)
  local yes, no, wanted = operands(self, input, target)
  local isHalf = precision.isHalf[debug.getmetatable(input)]
  local count = self.sizeAverage and input:nElement() or nil
  local factor, exponent = loss.factor(input, count, scale, (count or 1) < MANY and STEEP or 1)
  no:cmul(yes)
  if isHalf then -- 1 / EPSILON would be infinite, and a sigmoid's slope of 0 would make that NaN
    no:add(HALF_SPACING, yes:lt(no, 2 * EPSILON))
  end
  local slopes = weigh(self, yes:copy(input):csub(wanted):cdiv(no)):mul(factor)
  if isHalf and not scale then -- a loss scaler must see an overflow
    slopes:clamp(-precision.LARGEST_HALF, precision.LARGEST_HALF)
  end
  return precision.declare(self.gradInput:resizeAs(input):copy(slopes), exponent)
end
precision.takesScale[BCECriterion.updateGradInput] = true

return BCECriterion
