-- The negative log-likelihood: minus the log-probability of the right class.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local classLoss = require("nn.internal.classLoss")

---    loss = -sum(w[label[n]] * input[n][label[n]]) / sum(w[label[n]])
---
---The input is N x classes of log-probabilities, as `nn.LogSoftMax` gives them, and the target is a
---vector of N labels; or one vector and one number. **Labels count from 1.** They may have any
---type, and may stay on the CPU.
---@class nn.ClassNLLCriterion : nn.Criterion
---@field weights? torch.Tensor one for each class
---@field sizeAverage boolean
---@field ignoreIndex integer a label whose samples do not count
local ClassNLLCriterion, parent = torch.class("nn.ClassNLLCriterion", "nn.Criterion", nn)

---@param weights? torch.Tensor w, one for each class; 1 by default
---@param sizeAverage? boolean false leaves out the division; true by default
---@param ignoreIndex? integer a label whose samples do not count; -100 by default
function ClassNLLCriterion:__init(weights, sizeAverage, ignoreIndex)
  parent.__init(self)
  if weights and not (torch.isTensor(weights) and weights:dim() == 1) then
    errors.raise("expected a vector of class weights, got %s", errors.describe(weights))
  end
  self.weights = weights or nil
  self.sizeAverage, self.ignoreIndex = sizeAverage ~= false, ignoreIndex or -100
end

---@param input torch.Tensor
---@param target torch.Tensor|integer
---@return number loss
---@return number? weight the sum of the labels' weights, for a subclass that overrides this method
function ClassNLLCriterion:updateOutput(input, target)
  local loss = classLoss.forward(self, input, target, false)
  -- Torch7 gave everyone both, but `table.insert(losses, nll:forward(x, y))` needs just the one.
  if self.updateOutput == ClassNLLCriterion.updateOutput then
    return loss
  end
  return loss, self.total_weight_tensor[1]
end

---@param input torch.Tensor
---@param target torch.Tensor|integer
---@param scale? number from a gt.LossScaler
---@return torch.Tensor gradInput
function ClassNLLCriterion:updateGradInput(input, target, scale)
  classLoss.backward(self, self.gradInput, input, target, false, scale)
  return self.gradInput
end
precision.takesScale[ClassNLLCriterion.updateGradInput] = true

---@param name string
---@param cache? table
---@return self
function ClassNLLCriterion:type(name, cache)
  self.target, self.total_weight_tensor = nil, nil
  return parent.type(self, name, cache)
end

return ClassNLLCriterion
