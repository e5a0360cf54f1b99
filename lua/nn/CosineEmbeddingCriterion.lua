-- Pulls pairs of vectors together or pushes them apart, by their cosine similarity.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

---    loss = mean(1 - cos(a[n], b[n]))               where target[n] is 1
---           mean(max(0, cos(a[n], b[n]) - margin))  where target[n] is -1
---
---The input is `{a, b}`, both N x D, and the target has N elements. The mean is over all N.
---@class nn.CosineEmbeddingCriterion : nn.Criterion
---@field margin number
---@field sizeAverage boolean true; set it to false for the sum
local CosineEmbeddingCriterion, parent =
  torch.class("nn.CosineEmbeddingCriterion", "nn.Criterion", nn)

---@param margin? number 0 by default
function CosineEmbeddingCriterion:__init(margin)
  parent.__init(self)
  self.margin, self.sizeAverage = check.number("the margin", margin or 0), true
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param self nn.CosineEmbeddingCriterion
---@param input any
---@param target any
---@return torch.Tensor cosines
---@return torch.Tensor alike 1 where the target is
---@return torch.Tensor apart 1 where it is -1
local function operands(self, input, target)
  local cosines = rows.cosines(self, rows.pair(input))
  local y = loss.target(self, target, cosines)
  return cosines, scratch.like(self, "alike", y):eq(y, 1), y:eq(y, -1)
end

---@param input any
---@param target any
---@return number loss
function CosineEmbeddingCriterion:updateOutput(input, target)
  local cosines, alike, apart = operands(self, input, target)
  alike:addcmul(-1, alike, cosines)
  return loss.total(self, alike:addcmul(cosines:csub(self.margin):cmax(0), apart))
end

---@param input any
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function CosineEmbeddingCriterion:updateGradInput(input, target, scale)
  local cosines, alike, apart = operands(self, input, target)
  local slopes = cosines:gt(cosines, self.margin):cmul(apart):csub(alike)
  local factor, exponent = loss.factor(input[1], self.sizeAverage and slopes:size(1) or nil, scale)
  self.gradInput = rows.cosinesGrad(self, self.gradInput, input, slopes:mul(factor))
  for _, gradient in ipairs(self.gradInput) do
    if precision.isHalf[debug.getmetatable(gradient)] and not scale then -- as for a row of zeros
      gradient:clamp(-precision.LARGEST_HALF, precision.LARGEST_HALF)
    end
    precision.declare(gradient, exponent)
  end
  return self.gradInput
end
precision.takesScale[CosineEmbeddingCriterion.updateGradInput] = true

return CosineEmbeddingCriterion
