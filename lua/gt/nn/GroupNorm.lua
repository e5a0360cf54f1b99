-- Brings each group of a sample's channels to mean 0 and variance 1, and then scales and shifts
-- each channel.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")

local LayerNorm = require("gt.nn.LayerNorm")

---@class gt.nn.GroupNorm : nn.Module
---@field groups integer
---@field features integer channels
---@field eps number
local GroupNorm = torch.class("gt.nn.GroupNorm", "nn.Module", layers)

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
---@return integer count of elements in a group
local function groupSize(self, input)
  check.tensor("input", input)
  if input:dim() < 2 or input:size(2) ~= self.features then
    errors.raise("expected a batch with %d channels, got %s", self.features, errors.describe(input))
  end
  return input:nElement() // input:size(1) // self.groups
end

---@param vector torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor
local function byChannel(vector, like)
  local sizes = like:size():fill(1)
  sizes[2] = vector:size(1)
  return vector:view(sizes):expandAs(like)
end

---@param input torch.Tensor
---@return torch.Tensor output
function GroupNorm:updateOutput(input)
  local size = groupSize(self, input)
  local standard = self.weight and scratch.like(self, "standard", self.output) or self.output
  kernels.layer_norm(standard, input, nil, nil, size, true, self.eps)
  if self.weight then
    self.output:cmul(standard, byChannel(self.weight, input)):add(byChannel(self.bias, input))
  end
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function GroupNorm:updateGradInput(input, gradOutput)
  local size = groupSize(self, input)
  check.sameSize("gradOutput", gradOutput, input)
  if self.gradInput and self.weight then
    gradOutput =
      scratch.like(self, "product", input):cmul(gradOutput, byChannel(self.weight, input))
  end
  kernels.layer_norm_grad(
    self.gradInput,
    input,
    gradOutput,
    nil,
    nil,
    nil,
    nil,
    size,
    true,
    self.eps,
    0
  )
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function GroupNorm:accGradParameters(input, gradOutput, scale)
  if not (self.weight and self.gradWeight) then
    return
  end
  local standard = scratch.like(self, "standard", input)
  check.forwarded(standard:isSameSizeAs(input))
  check.sameSize("gradOutput", gradOutput, input)
  local product = scratch.like(self, "product", input):cmul(gradOutput, standard)
  local samples, channels = input:size(1), self.features
  kernels.bias_grad(self.gradWeight, product:view(samples, channels, -1, 1), scale or 1)
  kernels.bias_grad(
    self.gradBias,
    gradOutput:contiguous():view(samples, channels, -1, 1),
    scale or 1
  )
end

return GroupNorm
