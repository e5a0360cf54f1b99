-- A triplet loss, which wants one distance to be smaller than another.

local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---    loss = mean(log(1 + exp(near - far)))
---
---The input is `{near, far}`, with a distance for each sample in each. It takes no target.
---@class nn.DistanceRatioCriterion : nn.Criterion
---@field sizeAverage boolean
local DistanceRatioCriterion, parent = torch.class("nn.DistanceRatioCriterion", "nn.Criterion", nn)

---@param sizeAverage? boolean true by default
function DistanceRatioCriterion:__init(sizeAverage)
  parent.__init(self)
  self.sizeAverage, self.gradInput = sizeAverage ~= false, {}
end

---@param input any
---@return number loss
function DistanceRatioCriterion:updateOutput(input)
  local terms = loss.softplus(loss.difference(self, input))
  return loss.total(self, terms, terms:size(1))
end

---@param input any
---@param _target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function DistanceRatioCriterion:updateGradInput(input, _target, scale)
  local slopes = loss.difference(self, input):sigmoid()
  return loss.gradient(self, input, slopes, scale, slopes:size(1))
end
precision.takesScale[DistanceRatioCriterion.updateGradInput] = true

return DistanceRatioCriterion
