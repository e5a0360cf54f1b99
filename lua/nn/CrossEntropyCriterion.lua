-- The usual loss for classification: `nn.LogSoftMax` and `nn.ClassNLLCriterion` in one pass.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local classLoss = require("nn.internal.classLoss")

---    loss = mean(log(sum(exp(input[n]))) - input[n][label[n]])
---
---The input is N x classes of logits, with no softmax applied, and the target is a vector of N
---labels; or one vector and one number. **Labels count from 1.** They may have any type, and may
---stay on the CPU. Samples labelled -100 do not count; `criterion.nll.ignoreIndex` sets another
---such label.
---@class nn.CrossEntropyCriterion : nn.Criterion
---@field nll nn.ClassNLLCriterion its weights, sizeAverage and ignoreIndex apply
---@field lsm nn.LogSoftMax never run
---@field sizeAverage boolean
local CrossEntropyCriterion, parent = torch.class("nn.CrossEntropyCriterion", "nn.Criterion", nn)

---@param weights? torch.Tensor one for each class, which makes the mean a weighted one
---@param sizeAverage? boolean false gives the sum instead of the mean; true by default
function CrossEntropyCriterion:__init(weights, sizeAverage)
  parent.__init(self)
  self.lsm, self.nll = nn.LogSoftMax(), nn.ClassNLLCriterion(weights, sizeAverage)
  self.sizeAverage, self.oldSizeAverage = self.nll.sizeAverage, self.nll.sizeAverage
end

---Scripts set sizeAverage either here or on nll.
---@param self nn.CrossEntropyCriterion
---@param input torch.Tensor
---@param target any
---@return torch.Tensor logits without the 1x1 that a convolution leaves; a column with one label is
---one sample
local function prepare(self, input, target)
  if self.sizeAverage ~= self.oldSizeAverage then
    self.nll.sizeAverage, self.oldSizeAverage = self.sizeAverage, self.sizeAverage
  end
  check.tensor("input", input)
  local dims = input:dim()
  local isColumn = dims == 2
    and input:size(2) == 1
    and not (torch.isTensor(target) and target:nElement() > 1)
  return (dims > 2 or isColumn) and input:nElement() > 1 and input:squeeze() or input
end

---@param input torch.Tensor
---@param target torch.Tensor|integer
---@return number loss
function CrossEntropyCriterion:updateOutput(input, target)
  self.output = classLoss.forward(self.nll, prepare(self, input, target), target, true)
  return self.output
end

---@param input torch.Tensor
---@param target torch.Tensor|integer
---@param scale? number from a gt.LossScaler
---@return torch.Tensor gradInput
function CrossEntropyCriterion:updateGradInput(input, target, scale)
  local logits = prepare(self, input, target)
  classLoss.backward(self.nll, self.gradInput, logits, target, true, scale)
  return logits == input and self.gradInput or self.gradInput:resizeAs(input)
end
precision.takesScale[CrossEntropyCriterion.updateGradInput] = true

return CrossEntropyCriterion
