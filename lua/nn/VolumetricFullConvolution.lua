-- A transposed 3-D convolution, which enlarges volumes.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")

---`nn.VolumetricFullConvolution(nInputPlane, nOutputPlane, kT, kW, kH [, dT, dW, dH, padT, padW,
---padH, adjT, adjW, adjH])`
---In N x C x T x H x W, T becomes `(T - 1) * dT - 2 * padT + kT + adjT`, and likewise H and W.
---Given `{volumes, like}`, it chooses the `adj` sizes to match `like`. It is initialised as
---`nn.VolumetricConvolution` is.
---@class nn.VolumetricFullConvolution : nn.Module
---@field weight torch.Tensor nInputPlane x nOutputPlane x kT x kH x kW
---@field bias? torch.Tensor
local VolumetricFullConvolution, parent =
  torch.class("nn.VolumetricFullConvolution", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels
---@param ... integer? the window; the strides, 1 by default; the padding and the extra output, 0 by
---default
function VolumetricFullConvolution:__init(nInputPlane, nOutputPlane, ...)
  parent.__init(self)
  local kT, kW, kH, dT, dW, dH, padT, padW, padH, adjT, adjW, adjH = ...
  local inputs, outputs =
    check.size("nInputPlane", nInputPlane), check.size("nOutputPlane", nOutputPlane)
  self.nInputPlane, self.nOutputPlane = inputs, outputs
  volume.set(self, "k", 1, { kT, kW, kH })
  volume.set(self, "d", 1, { dT or 1, dW or 1, dH or 1 })
  volume.set(self, "pad", 0, { padT or 0, padW or 0, padH or 0 })
  volume.set(self, "adj", 0, { adjT or 0, adjW or 0, adjH or 0 })
  if self.adjT >= self.dT or self.adjW >= self.dW or self.adjH >= self.dH then
    errors.raise(
      "expected adjT, adjW and adjH below the strides, got %d, %d and %d",
      self.adjT,
      self.adjW,
      self.adjH
    )
  end
  grid.addParameters(self, { inputs, outputs, self.kT, self.kH, self.kW }, { outputs })
end

VolumetricFullConvolution.noBias = nn.VolumetricConvolution.noBias
VolumetricFullConvolution.reset = nn.VolumetricConvolution.reset
VolumetricFullConvolution.__tostring__ = volume.convolutionText
grid.keepsScratch(VolumetricFullConvolution, parent)

---@param layer nn.Module
---@param input any volumes, or { volumes, a tensor of the size that the output is to have }
---@return torch.Tensor volumes
---@return integer[] size of the output
---@return torch.Tensor? like
local function split(layer, input)
  local volumes, like = input, nil
  if type(input) == "table" then
    volumes, like = input[1], input[2]
    if not (torch.isTensor(like) and like:dim() >= 3) then
      errors.raise("expected a volume as the second input, got %s", errors.describe(like))
    end
  end
  local size = volume.measure(layer, volumes)
  size[#size - 3] = layer.nOutputPlane
  for i, letter in ipairs({ "T", "H", "W" }) do
    local axis, dim = grid.axis(layer, letter), #size - 3 + i
    local reach = axis.kernel - 2 * axis.pad
    local extra = like and (like:size(like:dim() - 3 + i) - reach) % axis.stride
    size[dim] = (size[dim] - 1) * axis.stride + reach + (extra or layer["adj" .. letter] or 0)
    if size[dim] < 1 then
      errors.raise("the padding leaves no output of %s", errors.describe(volumes))
    end
  end
  return volumes, size, like
end

---@param input any
---@return torch.Tensor output
function VolumetricFullConvolution:updateOutput(input)
  local volumes, size = split(self, input)
  local output = grid.resize(self.output, volumes, size)
  kernels.volume_conv_grad_input(output, volumes, self.weight, volume.settings(self))
  if self.bias then
    local bias = #size == 5 and self.bias:view(1, -1, 1, 1, 1) or self.bias:view(-1, 1, 1, 1)
    output:add(bias:expandAs(output))
  end
  return output
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function VolumetricFullConvolution:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  local volumes, size, like = split(self, input)
  grid.checkGradient(gradOutput, volumes, size)
  local gradient = type(self.gradInput) == "table" and (self.gradInput[1] or volumes.new())
    or self.gradInput
  grid.resize(gradient, volumes, volumes:size():totable())
  kernels.volume_conv(gradient, gradOutput, self.weight, nil, volume.settings(self))
  self.gradInput = gradient
  if like then
    local zero = grid.scratch(self, "zero", like, { 1 }):zero()
    self.gradInput = { gradient, zero:view(like:size():fill(1)):expandAs(like) }
  end
  return self.gradInput
end

---@param input any
---@param gradOutput torch.Tensor
---@param scale? number
function VolumetricFullConvolution:accGradParameters(input, gradOutput, scale)
  local volumes, size = split(self, input)
  grid.checkGradient(gradOutput, volumes, size)
  if self.gradWeight then
    kernels.volume_conv_grad_weight(
      self.gradWeight,
      gradOutput,
      volumes,
      nil,
      scale or 1,
      volume.settings(self)
    )
  end
  if self.bias and self.gradBias then
    local images = grid
      .dense(self, "gradOutput", gradOutput)
      :view(#size == 5 and size[1] or 1, self.nOutputPlane, 1, -1)
    kernels.bias_grad(self.gradBias, images, scale or 1)
  end
end

return VolumetricFullConvolution
