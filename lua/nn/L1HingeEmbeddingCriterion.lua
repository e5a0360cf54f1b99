-- The L1 distance of two tensors if the target is 1, and max(0, margin - distance) if it is -1.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local type = type
local max = math.max

---    loss = d                   if the target is 1
---           max(0, margin - d)  if it is -1
---
---The input is one pair, `{a, b}`, the target is a number, and `d = sum(|a - b|)`. Its `backward`
---waits for the device too.
---@class nn.L1HingeEmbeddingCriterion : nn.Criterion
---@field margin number
local L1HingeEmbeddingCriterion, parent =
  torch.class("nn.L1HingeEmbeddingCriterion", "nn.Criterion", nn)

---@param margin? number 1 by default
function L1HingeEmbeddingCriterion:__init(margin)
  parent.__init(self)
  self.margin = check.number("the margin", margin or 1)
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param target any
---@return boolean
local function apart(target)
  local label = torch.isTensor(target) and target:nElement() == 1 and target:sum() or target
  if label ~= 1 and label ~= -1 then
    errors.raise(
      "expected 1 or -1 as target, got %s",
      type(label) == "number" and label or errors.describe(target)
    )
  end
  return label == -1
end

---@param input any
---@param target any
---@return number loss
function L1HingeEmbeddingCriterion:updateOutput(input, target)
  local distance = loss.difference(self, input):norm(1)
  self.output = apart(target) and max(0, self.margin - distance) or distance
  return self.output
end

---@param input any
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function L1HingeEmbeddingCriterion:updateGradInput(input, target, scale)
  local difference = loss.difference(self, input)
  local direction = not apart(target) and 1 or difference:norm(1) > self.margin and 0 or -1
  return loss.gradient(self, input, difference:sign():mul(direction), scale)
end
precision.takesScale[L1HingeEmbeddingCriterion.updateGradInput] = true

return L1HingeEmbeddingCriterion
