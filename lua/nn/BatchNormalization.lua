-- Batch normalisation: standardises each feature over the batch, and then scales and shifts it.

local check = require("nn.internal.check")
local copy = require("nn.internal.copy")
local errors = require("gtrun.base.errors")
local journal = require("gtrun.base.journal")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local utils = require("nn.utils")

local classOf, format = debug.getmetatable, string.format

---    output = (input - mean) / sqrt(variance + eps) * weight + bias
---
---Input and output are N x `features`. In training, the mean and the biased variance are the
---batch's, and each running statistic becomes `(1 - momentum) * old + momentum * new`, with the
---unbiased variance. After `evaluate()` the running statistics are used, and a single sample is
---accepted too. The weight starts uniform between 0 and 1, not at 1, and the bias at 0.
---@class nn.BatchNormalization : nn.Module
---@field running_mean torch.Tensor float in a 16-bit layer, like the other statistics
---@field running_var torch.Tensor starts at 1, and the mean at 0
---@field statistics? torch.Tensor what forward keeps for backward, a column for each feature
---@field save_mean? torch.Tensor its first row
---@field save_std? torch.Tensor its second row: as in Torch7, 1 / the deviation
local BatchNormalization, parent = torch.class("nn.BatchNormalization", "nn.Module", nn)

BatchNormalization.__version = 2
BatchNormalization.nDim = 2

---@param features integer how many features, or channels
---@param eps? number added to the variance; 1e-5 by default
---@param momentum? number the batch's share in the running statistics; 0.1 by default
---@param affine? boolean whether there are a weight and a bias; true by default
function BatchNormalization:__init(features, eps, momentum, affine)
  parent.__init(self)
  features = check.size("the number of features", features)
  self.eps, self.momentum, self.train = eps or 1e-5, momentum or 0.1, true
  self.affine = check.flag("affine", affine) ~= false
  local wide = precision.wide[classOf(self.output)]
  self.running_mean, self.running_var = wide.new(features):zero(), wide.new(features):fill(1)
  if self.affine then
    self.weight, self.gradWeight = torch.Tensor(features), torch.zeros(features)
    self.bias, self.gradBias = torch.Tensor(features), torch.zeros(features)
    self:reset()
  end
end

function BatchNormalization:reset()
  if self.weight then
    self.weight:uniform()
  end
  if self.bias then
    self.bias:zero()
  end
  self.running_mean:zero()
  self.running_var:fill(1)
end

---Raises unless the input has the dimensions that the layer takes.
---@param input torch.Tensor
---@nodoc
function BatchNormalization:checkInputDim(input)
  check.tensor("input", input)
  local dims = input:dim()
  if dims ~= self.nDim and (self.train or dims ~= self.nDim - 1) then
    errors.raise("expected a %d-D batch, got %s", self.nDim, errors.describe(input))
  end
end

---When evaluating, a sample may come without a batch.
---@param self nn.BatchNormalization
---@param tensor torch.Tensor
---@return torch.Tensor
local function asBatch(self, tensor)
  local single = not self.train and tensor:dim() == self.nDim - 1
  return single and utils.addSingletonDimension(tensor) or tensor
end

---@param input torch.Tensor
---@return torch.Tensor output
function BatchNormalization:updateOutput(input)
  self:checkInputDim(input)
  local batch, statistics = asBatch(self, input), precision.wideBuffer(self.statistics, input)
  if self.train then
    journal.note(self.running_mean)
    journal.note(self.running_var)
  end
  kernels.batch_norm(
    self.output,
    statistics,
    batch,
    self.weight,
    self.bias,
    self.running_mean,
    self.running_var,
    self.train or false,
    self.eps,
    self.momentum
  )
  if statistics ~= self.statistics and statistics:dim() > 0 then -- a trace keeps its own
    self.statistics, self.save_mean, self.save_std = statistics, statistics[1], statistics[2]
  end
  return batch == input and self.output or self.output:resizeAs(input)
end

---@param self nn.BatchNormalization
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param gradInput? torch.Tensor
---@param scale? number nil leaves the parameters' gradients alone
---@return torch.Tensor? gradInput
local function differentiate(self, input, gradOutput, gradInput, scale)
  check.tensor("gradOutput", gradOutput)
  if not self.statistics then
    errors.raise("backward was called before forward")
  end
  local batch = asBatch(self, input)
  kernels.batch_norm_grad(
    gradInput,
    self.statistics,
    batch,
    asBatch(self, gradOutput),
    self.weight,
    scale and self.weight and self.gradWeight,
    scale and self.bias and self.gradBias,
    self.train or false,
    scale or 1
  )
  return gradInput and batch ~= input and gradInput:resizeAs(input) or gradInput
end

---Both gradients come from the same two sums, so this takes them once.
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor? gradInput
function BatchNormalization:backward(input, gradOutput, scale)
  return differentiate(self, input, gradOutput, self.gradInput, scale or 1)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function BatchNormalization:updateGradInput(input, gradOutput)
  return self.gradInput and differentiate(self, input, gradOutput, self.gradInput)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function BatchNormalization:accGradParameters(input, gradOutput, scale)
  differentiate(self, input, gradOutput, nil, scale or 1)
end

---@param name? string
---@param cache? table
---@return any
function BatchNormalization:type(name, cache)
  if name then
    local wide = precision.wide[copy.tensorClass(name)].__typename
    cache = cache or {}
    for _, field in ipairs({ "running_mean", "running_var" }) do
      if self[field] then
        self[field] = copy.convert(self[field], wide, cache)
        cache[self[field]] = self[field] -- done, as far as the parent is concerned
      end
    end
    self.statistics, self.save_mean, self.save_std = nil, nil, nil
  end
  return parent.type(self, name, cache)
end

---@return self
function BatchNormalization:clearState()
  self.statistics, self.save_mean, self.save_std = nil, nil, nil
  -- Torch7's scratch, in a loaded model.
  self.buffer, self.buffer2, self.centered, self.std, self.normalized = nil, nil, nil, nil, nil
  self._input, self._gradOutput = nil, nil
  return parent.clearState(self)
end

---Version 1 kept running_std = 1 / sqrt(variance + eps).
---@param file table
function BatchNormalization:read(file)
  parent.read(self, file)
  if self.running_std and not self.running_var then
    self.running_var, self.running_std = self.running_std:pow(-2):add(-self.eps), nil
  end
end

---@return string
function BatchNormalization:__tostring__()
  return format("%s (%dD) (%d)", torch.type(self), self.nDim, self.running_mean:nElement())
end

return BatchNormalization
