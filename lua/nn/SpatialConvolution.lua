-- 2-D convolution over a batch of images, or over one image.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

local format, sqrt = string.format, math.sqrt

---    output[o] = bias[o] + sum over i of correlate(input[i], weight[o][i])
---
---N x `nInputPlane` x H x W becomes N x `nOutputPlane` x oH x oW, where
---
---    oH = floor((H + 2 * padH - kH) / dH) + 1
---
---and likewise for the width. **Arguments give the width before the height.** Weight and bias start
---uniform within `1 / sqrt(kW * kH * nInputPlane)` of 0.
---
---```lua
---local same = nn.SpatialConvolution(3, 16, 3, 3, 1, 1, 1, 1) -- 3 x 3, padded to keep the size
---assert(same:forward(torch.randn(2, 3, 8, 8)):isSize(torch.LongStorage({ 2, 16, 8, 8 })))
---```
---@class nn.SpatialConvolution : nn.Module
---@field weight torch.Tensor nOutputPlane x nInputPlane / groups x kH x kW
---@field bias? torch.Tensor nOutputPlane
---@field groups? integer nil means 1
local SpatialConvolution, parent = torch.class("nn.SpatialConvolution", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels
---@param kW integer the window's width
---@param kH integer the window's height
---@param dW? integer the horizontal stride; 1 by default
---@param dH? integer the vertical stride; 1 by default
---@param padW? integer zeros added left and right; 0 by default
---@param padH? integer zeros added above and below; `padW` by default
---@param groups? integer splits the channels into groups that are convolved separately; 1 by
---default
function SpatialConvolution:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, groups)
  parent.__init(self)
  self.nInputPlane = check.size("nInputPlane", nInputPlane)
  self.nOutputPlane = check.size("nOutputPlane", nOutputPlane)
  window.set(self, kW, kH, dW or 1, dH or 1, padW or 0, padH or padW or 0)
  if groups then
    window.setGroups(self, nInputPlane, nOutputPlane, groups)
  end
  local planes = self.nInputPlane // (self.groups or 1)
  self.weight = torch.Tensor(self.nOutputPlane, planes, self.kH, self.kW)
  self.gradWeight = torch.zeros(self.weight:size())
  self.bias, self.gradBias = torch.Tensor(self.nOutputPlane), torch.zeros(self.nOutputPlane)
  self:reset()
end

---Removes the bias, and returns the layer.
---@return self
function SpatialConvolution:noBias()
  self.bias, self.gradBias = nil, nil
  return self
end

---@param deviation? number
function SpatialConvolution:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.kW * self.kH * self.nInputPlane)
  self.weight:uniform(-bound, bound)
  if self.bias then
    self.bias:uniform(-bound, bound)
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialConvolution:updateOutput(input)
  check.tensor("input", input)
  kernels.conv(self.output, input, self.weight, self.bias, window.of(self, self.groups or 1))
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialConvolution:updateGradInput(input, gradOutput)
  local gradInput, groups = self.gradInput, self.groups or 1
  if gradInput then
    kernels.conv_grad_input(gradInput, input, gradOutput, self.weight, window.of(self, groups))
  end
  return gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function SpatialConvolution:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    kernels.conv_grad_weight(
      self.gradWeight,
      input,
      gradOutput,
      self.bias and self.gradBias,
      scale or 1,
      window.of(self, self.groups or 1)
    )
  end
end

---@return self
function SpatialConvolution:clearState()
  -- Torch7's scratch, in a loaded model.
  self.finput, self.fgradInput, self._input, self._gradOutput = nil, nil, nil, nil
  return parent.clearState(self)
end

---@return string
function SpatialConvolution:__tostring__()
  return format(
    "%s(%d -> %d, %s)%s",
    torch.type(self),
    self.nInputPlane,
    self.nOutputPlane,
    window.text(self, true),
    self.bias and "" or " without bias"
  )
end

return SpatialConvolution
