-- An output layer joined with its loss. Given features it is gt.nn.Linear. Given {features, labels}
-- it gives the mean cross-entropy, and turns the logits into their gradient in the same pass.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local lastForward = require("gt.nn.lastForward")
local layers, torch = require("gt.nn"), require("torch")
local parts = require("gtrun.base.parts")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local isTaken, type = require("gtrun.core").is_taken, type

-- Rows of logits start at multiples of this many, for the tensor cores.
local ALIGNMENT = 64

---@class gt.nn.LinearCrossEntropy : gt.nn.Linear
---@field ignoreIndex integer a label that does not count; -100 by default
---@field gradInput any a tensor, or a table like the input
local Head, parent = torch.class("gt.nn.LinearCrossEntropy", "gt.nn.Linear", layers)

Head.ignoreIndex = -100

---@param features torch.Tensor
---@return torch.Tensor matrix
local function rowsOf(features)
  return features:dim() > 0 and features:contiguous():view(-1, features:size(features:dim()))
    or features
end

---A vector has a label for each row. A matrix of the right count could still be turned around.
---@param features torch.Tensor
---@param labels torch.Tensor
local function checkLabels(features, labels)
  local shared = math.min(labels:dim(), features:dim() - 1)
  for dim = 1, shared > 1 and labels:size(1) < labels:nElement() and shared or 0 do
    if labels:size(dim) ~= features:size(dim) then
      errors.raise(
        "expected a label in the place of each row of %s, got %s",
        errors.describe(features),
        errors.describe(labels)
      )
    end
  end
end

---@param self gt.nn.LinearCrossEntropy
---@param input torch.Tensor[]
---@param gradient boolean
---@return torch.Tensor loss
local function score(self, input, gradient)
  check.pair("input", input)
  checkLabels(input[1], input[2])
  local rows, weight = rowsOf(input[1]), self.weight
  local count, classes = rows:dim() > 0 and rows:size(1) or 1, weight:size(1)
  local padded = { count, (classes + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT }
  local logits =
    scratch.resize(scratch.like(self, "padded", weight), padded, weight):narrow(2, 1, classes)
  local loss = scratch.wide(self, "loss", weight)
  self._scratch.gradient, self._scratch.scored, self._scratch.weight = nil, nil, nil
  kernels.dense(logits, rows, weight, self.bias)
  kernels.logit_loss(loss, logits, input[2], self.ignoreIndex, gradient)
  self._scratch.gradient, self._scratch.scored = gradient and logits or nil, true
  self._scratch.labels = input[2]
  return loss
end

---@param input torch.Tensor|torch.Tensor[]
---@return torch.Tensor output the logits; or the loss, as one float on the device
function Head:updateOutput(input)
  lastForward.note(self, input)
  if type(input) == "table" then
    self.output = score(self, input, self.train ~= false)
    return self.output
  end
  self.output = scratch.like(self, "logits", self.weight)
  self._scratch.gradient, self._scratch.scored = nil, nil
  return parent.updateOutput(self, input)
end

---The count of labels that the last loss was the mean over. Waits for the device.
---@return integer? count nil if the last forward had no labels
function Head:countLabels()
  local labels = self._scratch and self._scratch.scored and self._scratch.labels
  return labels and labels:ne(self.ignoreIndex):sum() or nil
end

---@param self gt.nn.LinearCrossEntropy
---@param input torch.Tensor[]
---@param gradOutput any
---@return torch.Tensor rows of features
---@return torch.Tensor gradient of the logits
---@return number factor that this still lacks
local function gradientOf(self, input, gradOutput)
  check.pair("input", input)
  check.forwarded(self._scratch and self._scratch.scored)
  lastForward.check(self, input)
  if torch.isTensor(gradOutput) and gradOutput:nElement() == 1 then
    gradOutput = gradOutput:sum()
  elseif gradOutput ~= nil and type(gradOutput) ~= "number" then
    errors.raise(
      "expected one number as the gradient of the loss, got %s",
      errors.describe(gradOutput)
    )
  end
  if not self._scratch.gradient or isTaken(self._scratch.gradient) then
    score(self, input, true)
  end
  local rows = rowsOf(input[1])
  if parts.weigh and not self._scratch.weight then
    self._scratch.weight = parts.weigh(input[1], function()
      return self:countLabels() or 0
    end)
  end
  local factor = (gradOutput or 1) * (self._scratch.weight or 1) / rows:size(1) --[[@as number]]
  return rows, self._scratch.gradient, factor
end

---@param input torch.Tensor|torch.Tensor[]
---@param gradOutput? number|torch.Tensor for the loss, a factor that is 1 by default
---@return any gradInput shaped like the input; labels get zeros
function Head:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  local gradInput = scratch.like(self, "gradInput", self.weight)
  if type(input) ~= "table" then
    self.gradInput = gradInput
    return parent.updateGradInput(self, input, gradOutput --[[@as torch.Tensor]])
  end
  local rows, gradient, factor = gradientOf(self, input, gradOutput)
  local exponent = precision.exponentFor(gradInput, factor)
  kernels.dense_grad_input(gradInput, rows, gradient, self.weight, factor * 2 ^ exponent)
  precision.declare(gradInput, exponent)
  local zeros = scratch.zeros(scratch.like(self, "zeros", input[2]), input[2])
  self.gradInput = { gradInput:resizeAs(input[1]), zeros }
  return self.gradInput
end

---@param input torch.Tensor|torch.Tensor[]
---@param gradOutput? number|torch.Tensor
---@param scale? number
function Head:accGradParameters(input, gradOutput, scale)
  local factor = 1
  if type(input) == "table" then
    input, gradOutput, factor = gradientOf(self, input, gradOutput)
  end
  parent.accGradParameters(self, input, gradOutput, factor * (scale or 1))
end

return Head
