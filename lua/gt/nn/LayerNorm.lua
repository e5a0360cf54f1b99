-- Layer normalisation, over the last dimension.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")

---    output = (input - mean) / sqrt(variance + epsilon) * weight + bias
---
---The input is ... x `features`, and keeps its shape. The weight starts at 1 and the bias at 0.
---@class gt.nn.LayerNorm : nn.Module
---@field features integer
---@field eps number
---@field weight? torch.Tensor
---@field bias? torch.Tensor
local LayerNorm, parent = torch.class("gt.nn.LayerNorm", "nn.Module", layers)

LayerNorm.centres = true

---@param features integer the size of the last dimension
---@param epsilon? number added to the variance; 1e-5 by default
---@param affine? boolean false leaves out the weight and the bias; true by default
function LayerNorm:__init(features, epsilon, affine)
  parent.__init(self)
  self.features, self.eps =
    check.size("features", features), check.number("epsilon", epsilon or 1e-5)
  if self.eps < 0 or self.eps ~= self.eps then
    errors.raise("expected an epsilon of 0 or more, got %s", self.eps)
  end
  if check.flag("affine", affine) ~= false then
    self.weight, self.gradWeight = torch.ones(self.features), torch.zeros(self.features)
    self.bias = self.centres and torch.zeros(self.features) or nil
    self.gradBias = self.bias and self.bias:clone()
  end
end

---Removes the bias, and returns the layer.
---@return self
function LayerNorm:noBias()
  self.bias, self.gradBias = nil, nil
  return self
end

function LayerNorm:reset()
  if self.weight then
    self.weight:fill(1)
  end
  if self.bias then
    self.bias:zero()
  end
end

---@param self gt.nn.LayerNorm
---@param input torch.Tensor
local function checkInput(self, input)
  check.tensor("input", input)
  if input:dim() == 0 or input:size(input:dim()) ~= self.features then
    errors.raise(
      "expected %d features in the last dimension, got %s",
      self.features,
      errors.describe(input)
    )
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function LayerNorm:updateOutput(input)
  checkInput(self, input)
  kernels.layer_norm(
    self.output,
    input,
    self.weight,
    self.bias,
    self.features,
    self.centres,
    self.eps
  )
  return self.output
end

---@param self gt.nn.LayerNorm
---@param gradInput? torch.Tensor
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number nil leaves the parameters' gradients alone
---@return torch.Tensor? gradInput
local function retrace(self, gradInput, input, gradOutput, scale)
  checkInput(self, input)
  check.tensor("gradOutput", gradOutput)
  local gradWeight = scale and self.weight and self.gradWeight
  local gradBias = scale and self.bias and self.gradBias
  kernels.layer_norm_grad(
    gradInput,
    input,
    gradOutput,
    self.weight,
    gradWeight,
    gradBias,
    self.features,
    self.centres,
    self.eps,
    scale or 0
  )
  return gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function LayerNorm:updateGradInput(input, gradOutput)
  return retrace(self, self.gradInput, input, gradOutput)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function LayerNorm:accGradParameters(input, gradOutput, scale)
  retrace(self, nil, input, gradOutput, scale or 1)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor? gradInput
function LayerNorm:backward(input, gradOutput, scale)
  if
    self.updateGradInput ~= LayerNorm.updateGradInput
    or self.accGradParameters ~= LayerNorm.accGradParameters
  then
    return parent.backward(self, input, gradOutput, scale)
  end
  return retrace(self, self.gradInput, input, gradOutput, scale or 1)
end

---@return string
function LayerNorm:__tostring__()
  return ("%s(%s)"):format(torch.type(self), self.features or "")
end

return LayerNorm
