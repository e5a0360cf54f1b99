-- The mean squared difference from the label's corner of a regular simplex.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

local sqrt = math.sqrt

---The input is N x `nClasses` and the target is N labels, from 1. The corners have length 1, so
---`nn.Normalize(2)` suits the model's last layer.
---@class nn.ClassSimplexCriterion : nn.MSECriterion
---@field nClasses integer
---@field simplex torch.Tensor a corner in each row
local ClassSimplexCriterion, parent = torch.class("nn.ClassSimplexCriterion", "nn.MSECriterion", nn)

---@param nClasses integer at least 2
function ClassSimplexCriterion:__init(nClasses)
  parent.__init(self)
  local count = check.size("nClasses", nClasses, 2)
  self.nClasses, self.simplex = count, torch.zeros(count, count)
  -- Corner k uses k axes. `left` is the squared length that the later axes must supply.
  local left = 1.0
  for k = 1, count - 1 do
    local own = sqrt(left)
    local others = -own / (count - k)
    self.simplex[k][k] = own
    self.simplex:sub(k + 1, count, k, k):fill(others)
    left = left - others ^ 2
  end
end

---@param self nn.ClassSimplexCriterion
---@param input torch.Tensor
---@param target any
---@return torch.Tensor
local function corners(self, input, target)
  local x = rows.of("input", input, self.nClasses)
  local labels = loss.labels(self, target, x):view(-1)
  return scratch.like(self, "corners", x):index(self.simplex, 1, labels)
end

---@param input torch.Tensor
---@param target any
---@return number loss
function ClassSimplexCriterion:updateOutput(input, target)
  check.tensor("input", input)
  return parent.updateOutput(self, input, corners(self, input, target))
end

---@param input torch.Tensor
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function ClassSimplexCriterion:updateGradInput(input, target, scale)
  return parent.updateGradInput(self, input, corners(self, input, target), scale)
end
precision.takesScale[ClassSimplexCriterion.updateGradInput] = true

---The dot product of each sample with each class's corner.
---@param input torch.Tensor
---@return torch.Tensor scores a row for each sample
function ClassSimplexCriterion:getPredictions(input)
  return torch.mm(rows.of("input", input, self.nClasses), self.simplex:t())
end

---The class with the highest score, for each sample.
---@param input torch.Tensor
---@return torch.Tensor labels
function ClassSimplexCriterion:getTopPrediction(input)
  local _, labels = self:getPredictions(input):max(2)
  return labels:view(-1)
end

return ClassSimplexCriterion
