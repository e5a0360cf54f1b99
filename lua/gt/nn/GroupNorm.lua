-- Brings each group of a sample's channels to mean 0 and variance 1, and then scales and shifts
-- each channel.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local lastForward = require("gt.nn.lastForward")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")
local stock = require("gtrun.base.stock")

local LayerNorm = require("gt.nn.LayerNorm")

---@class gt.nn.GroupNorm : nn.Module
---@field groups integer
---@field features integer channels
---@field eps number
local GroupNorm, parent = torch.class("gt.nn.GroupNorm", "nn.Module", layers)

GroupNorm.centres, GroupNorm.reset = true, LayerNorm.reset

---@param groups integer
---@param channels integer
---@param epsilon? number 1e-5 by default
---@param affine? boolean false for no weight and bias
function GroupNorm:__init(groups, channels, epsilon, affine)
  self.groups = check.size("groups", groups)
  LayerNorm.__init(self --[[@as any]], check.size("channels", channels), epsilon, affine)
  if self.features % self.groups ~= 0 then
    errors.raise("%d channels do not divide into %d groups", self.features, self.groups)
  end
end

---@param self gt.nn.GroupNorm
---@param input torch.Tensor
local function checkInput(self, input)
  check.tensor("input", input)
  if input:dim() < 2 or input:size(2) ~= self.features then
    errors.raise("expected a batch with %d channels, got %s", self.features, errors.describe(input))
  end
end

---@param input torch.Tensor batch x channels x any further dimensions
---@return torch.Tensor output
function GroupNorm:updateOutput(input)
  checkInput(self, input)
  lastForward.note(self, input)
  local rows = scratch.wide(self, "rows", input)
  kernels.group_norm(self.output, rows, input, self.weight, self.bias, self.groups, self.eps)
  return self.output
end

---@param self gt.nn.GroupNorm
---@param gradInput? torch.Tensor
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number nil leaves the parameters' gradients alone
---@return torch.Tensor? gradInput
local function retrace(self, gradInput, input, gradOutput, scale)
  checkInput(self, input)
  lastForward.check(self, input)
  check.sameSize("gradOutput", gradOutput, input)
  local rows = scratch.wide(self, "rows", input)
  local gradWeight = scale and self.weight and self.gradWeight
  local gradBias = scale and self.bias and self.gradBias
  if gradInput or gradWeight or gradBias then
    kernels.group_norm_grad(
      gradInput,
      rows,
      input,
      gradOutput,
      self.weight,
      gradWeight,
      gradBias,
      self.groups,
      scale or 0
    )
  end
  return gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function GroupNorm:updateGradInput(input, gradOutput)
  return retrace(self, self.gradInput, input, gradOutput)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function GroupNorm:accGradParameters(input, gradOutput, scale)
  retrace(self, nil, input, gradOutput, scale or 1)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor? gradInput
function GroupNorm:backward(input, gradOutput, scale)
  if not stock.runs(self, "updateGradInput", "accGradParameters") then
    return parent.backward(self, input, gradOutput, scale)
  end
  return retrace(self, self.gradInput, input, gradOutput, scale or 1)
end

return GroupNorm
