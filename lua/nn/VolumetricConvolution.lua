-- 3-D convolution over a batch of volumes or videos, or over one.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")

---`nn.VolumetricConvolution(nInputPlane, nOutputPlane, kT, kW, kH [, dT, dW, dH, padT, padW,
---padH])`
---N x `nInputPlane` x T x H x W becomes N x `nOutputPlane` x oT x oH x oW, where
---`oT = floor((T + 2 * padT - kT) / dT) + 1`, and likewise for the others. **Arguments give time,
---width and height, in that order.** Weight and bias start uniform within
---`1 / sqrt(kT * kW * kH * nInputPlane)` of 0.
---@class nn.VolumetricConvolution : nn.Module
---@field weight torch.Tensor nOutputPlane x nInputPlane x kT x kH x kW
---@field bias? torch.Tensor
local VolumetricConvolution, parent = torch.class("nn.VolumetricConvolution", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels
---@param ... integer? the window; the strides, 1 by default; and the zeros added on each side, each
---by default the one before it, and `padT` 0
function VolumetricConvolution:__init(nInputPlane, nOutputPlane, ...)
  parent.__init(self)
  local kT, kW, kH, dT, dW, dH, padT, padW, padH = ...
  local inputs, outputs =
    check.size("nInputPlane", nInputPlane), check.size("nOutputPlane", nOutputPlane)
  self.nInputPlane, self.nOutputPlane = inputs, outputs
  volume.set(self, "k", 1, { kT, kW, kH })
  volume.set(self, "d", 1, { dT or 1, dW or 1, dH or 1 })
  volume.set(self, "pad", 0, { padT or 0, padW or padT or 0, padH or padW or padT or 0 })
  grid.addParameters(self, { outputs, inputs, self.kT, self.kH, self.kW }, { outputs })
end

VolumetricConvolution.noBias = nn.SpatialConvolution.noBias
VolumetricConvolution.__tostring__ = volume.convolutionText
grid.keepsScratch(VolumetricConvolution, parent)

---@param deviation? number
function VolumetricConvolution:reset(deviation)
  grid.draw(self, deviation, self.kT * self.kW * self.kH * self.nInputPlane)
end

---@param layer nn.Module
---@param input any
---@return integer[] size
local function outputSize(layer, input)
  local size = volume.measure(layer, input)
  size[#size - 3] = layer.nOutputPlane
  for i, letter in ipairs({ "T", "H", "W" }) do
    size[#size - 3 + i] = grid.windows(grid.axis(layer, letter), size[#size - 3 + i])
  end
  return size
end

---@param input torch.Tensor
---@return torch.Tensor output
function VolumetricConvolution:updateOutput(input)
  local output = grid.resize(self.output, input, outputSize(self, input))
  kernels.volume_conv(output, input, self.weight, self.bias, volume.settings(self))
  return output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function VolumetricConvolution:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  grid.checkGradient(gradOutput, input, outputSize(self, input))
  grid.resize(self.gradInput, input, input:size():totable())
  kernels.volume_conv_grad_input(self.gradInput, gradOutput, self.weight, volume.settings(self))
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function VolumetricConvolution:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    grid.checkGradient(gradOutput, input, outputSize(self, input))
    kernels.volume_conv_grad_weight(
      self.gradWeight,
      input,
      gradOutput,
      self.bias and self.gradBias,
      scale or 1,
      volume.settings(self)
    )
  end
end

return VolumetricConvolution
