-- A transposed 2-D convolution, or deconvolution, which enlarges images.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

local format, type = string.format, type

---`nn.SpatialFullConvolution(nInputPlane, nOutputPlane, kW, kH [, dW, dH, padW, padH, adjW, adjH])`
---Its forward pass is the backward pass of `nn.SpatialConvolution`, whose initialisation it has. N
---x `nInputPlane` x H x W becomes N x `nOutputPlane` x oH x oW, where
---
---    oH = (H - 1) * dH - 2 * padH + kH + adjH
---
---and likewise for the width: a 4 x 4 window with a stride of 2 and a padding of 1 doubles the
---size. Given `{images, like}`, it chooses `adjW` and `adjH` to match the size of `like`.
---@class nn.SpatialFullConvolution : nn.Module
---@field weight torch.Tensor nInputPlane x nOutputPlane x kH x kW
---@field bias? torch.Tensor
---@field adjW integer extra columns of output, fewer than dW
---@field adjH integer
---@field noBias nn.NoBias
local SpatialFullConvolution, parent = torch.class("nn.SpatialFullConvolution", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels
---@param kW integer the window's width
---@param kH integer the window's height
---@param dW? integer the horizontal stride; 1 by default
---@param dH? integer the vertical stride; 1 by default
---@param ... integer? `padW` and `padH`, cut from each side; `adjW` and `adjH`, added to one. All
---are 0 by default
function SpatialFullConvolution:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, ...)
  parent.__init(self)
  local padW, padH, adjW, adjH = ...
  self.nInputPlane = check.size("nInputPlane", nInputPlane)
  self.nOutputPlane = check.size("nOutputPlane", nOutputPlane)
  window.set(self, kW, kH, dW or 1, dH or 1, padW or 0, padH or 0)
  self.adjW, self.adjH = check.size("adjW", adjW or 0, 0), check.size("adjH", adjH or 0, 0)
  if self.adjW >= self.dW or self.adjH >= self.dH then
    errors.raise("expected adjW and adjH below the strides, got %d and %d", self.adjW, self.adjH)
  end
  local planes = self.nOutputPlane // (self.groups or 1)
  self.weight = torch.Tensor(self.nInputPlane, planes, self.kH, self.kW)
  self.gradWeight = torch.zeros(self.weight:size())
  self.bias, self.gradBias = torch.Tensor(self.nOutputPlane), torch.zeros(self.nOutputPlane)
  self:reset()
end

for _, method in ipairs({ "noBias", "reset", "clearState" }) do
  SpatialFullConvolution[method] = nn.SpatialConvolution[method]
end

---@param self nn.SpatialFullConvolution
---@param input torch.Tensor
---@param like? torch.Tensor its last two sizes decide adjH and adjW
---@return torch.Storage size of the output
local function outputSize(self, input, like)
  check.image(input)
  local size, dim = input:size(), input:dim() - 1
  if size[dim - 1] ~= self.nInputPlane then
    errors.raise("expected %d input channels, got %s", self.nInputPlane, errors.describe(input))
  end
  local adjH, adjW = self.adjH or 0, self.adjW or 0
  if like then
    adjH = (like:size(like:dim() - 1) + 2 * self.padH - self.kH) % self.dH
    adjW = (like:size(like:dim()) + 2 * self.padW - self.kW) % self.dW
  end
  size[dim - 1] = self.nOutputPlane
  size[dim] = (size[dim] - 1) * self.dH - 2 * self.padH + self.kH + adjH
  size[dim + 1] = (size[dim + 1] - 1) * self.dW - 2 * self.padW + self.kW + adjW
  if size[dim] < 1 or size[dim + 1] < 1 then
    errors.raise("the padding leaves no output of %s", errors.describe(input))
  end
  return size
end

---@param input any images, or { images, a tensor of the size that the output is to have }
---@return torch.Tensor images
---@return torch.Tensor? like
local function split(input)
  if type(input) ~= "table" then
    return input
  end
  check.tensor("the second input", input[2])
  return input[1], input[2]
end

---An empty tensor that is resized as this goes on the same device, and takes no more room yet.
---@param tensor torch.Tensor
---@return torch.Tensor view
local function oneElementOf(tensor)
  for dim = 1, tensor:dim() do -- by views, as a traced tensor does not show its storage
    tensor = tensor:narrow(dim, 1, 1)
  end
  return tensor
end

---@param input any
---@return torch.Tensor output
function SpatialFullConvolution:updateOutput(input)
  local images, like = split(input)
  local size, output = outputSize(self, images, like), self.output
  if not output:isSize(size) then
    output:resizeAs(oneElementOf(images)):resize(size)
  end
  kernels.conv_grad_input(output, output, images, self.weight, window.of(self, self.groups or 1))
  if self.bias then
    local bias = self.bias:view(1, -1, 1, 1)
    output:add((output:dim() == 3 and bias[1] or bias):expandAs(output))
  end
  return output
end

---@param tensor torch.Tensor
---@return torch.Tensor zeros of its size, which are all one element
local function zerosLike(tensor)
  local zero = tensor.new():resizeAs(oneElementOf(tensor)):zero()
  return zero:view(tensor:size():fill(1)):expandAs(tensor)
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function SpatialFullConvolution:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.sameSize("gradOutput", gradOutput, self.output)
  local images, like = split(input)
  local gradient = type(self.gradInput) == "table" and (self.gradInput[1] or images.new())
    or self.gradInput
  kernels.conv(gradient, gradOutput, self.weight, nil, window.of(self, self.groups or 1))
  self.gradInput = like and { gradient, zerosLike(like) } or gradient
  return self.gradInput
end

---@param input any
---@param gradOutput torch.Tensor
---@param scale? number
function SpatialFullConvolution:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    local images = split(input)
    kernels.conv_grad_weight(
      self.gradWeight,
      gradOutput,
      images,
      nil,
      scale or 1,
      window.of(self, self.groups or 1)
    )
  end
  if self.bias and self.gradBias then
    kernels.bias_grad(self.gradBias, gradOutput, scale or 1)
  end
end

---@return string
function SpatialFullConvolution:__tostring__()
  local adjusted = (self.adjW or 0) ~= 0 or (self.adjH or 0) ~= 0
  return format(
    "%s(%d -> %d, %s%s)%s",
    torch.type(self),
    self.nInputPlane,
    self.nOutputPlane,
    window.text(self, true),
    adjusted and format(", %d,%d", self.adjW, self.adjH) or "",
    self.bias and "" or " without bias"
  )
end

return SpatialFullConvolution
