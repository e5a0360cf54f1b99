-- Wants one score to exceed another by a margin.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean(max(0, margin - target * (a - b)))
---
---The input is `{a, b}`, with a score for each sample in each. The target is 1 where `a` should be
---the higher, and -1 where `b` should.
---@class nn.MarginRankingCriterion : nn.Criterion
---@field margin number
---@field sizeAverage boolean true; set it to false for the sum
local MarginRankingCriterion, parent = torch.class("nn.MarginRankingCriterion", "nn.Criterion", nn)

---@param margin? number 1 by default
function MarginRankingCriterion:__init(margin)
  parent.__init(self)
  self.margin, self.sizeAverage = check.number("the margin", margin or 1), true
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param self nn.MarginRankingCriterion
---@param input any
---@param target any
---@return torch.Tensor terms
---@return torch.Tensor target
local function hinge(self, input, target)
  local lead = loss.difference(self, input)
  local y = loss.target(self, target, lead)
  return lead:cmul(y):neg():add(self.margin):cmax(0), y
end

---@param input any
---@param target any
---@return number loss
function MarginRankingCriterion:updateOutput(input, target)
  local terms = hinge(self, input, target)
  return loss.total(self, terms, terms:size(1))
end

---@param input any
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function MarginRankingCriterion:updateGradInput(input, target, scale)
  local terms, y = hinge(self, input, target)
  return loss.gradient(self, input, terms:sign():cmul(y):neg(), scale, terms:size(1))
end
precision.takesScale[MarginRankingCriterion.updateGradInput] = true

return MarginRankingCriterion
