-- Like a 2-D convolution, but each output pixel has filters of its own.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")
local window = require("nn.internal.window")

---`nn.SpatialConvolutionLocal(nInputPlane, nOutputPlane, iW, iH, kW, kH [, dW, dH, padW, padH])`
---It takes only images of `iH` x `iW`. Shapes and initialisation are those of
---`nn.SpatialConvolution`.
---@class nn.SpatialConvolutionLocal : nn.Module
---@field weight torch.Tensor oH x oW x nOutputPlane x nInputPlane x kH x kW
---@field bias torch.Tensor nOutputPlane x oH x oW
local SpatialConvolutionLocal, parent = torch.class("nn.SpatialConvolutionLocal", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels
---@param iW integer the input's width
---@param iH integer the input's height
---@param ... any as for `nn.SpatialConvolution`
function SpatialConvolutionLocal:__init(nInputPlane, nOutputPlane, iW, iH, ...)
  parent.__init(self)
  local kW, kH, dW, dH, padW, padH = ...
  local inputs, outputs =
    check.size("nInputPlane", nInputPlane), check.size("nOutputPlane", nOutputPlane)
  self.nInputPlane, self.nOutputPlane = inputs, outputs
  self.iW, self.iH = check.size("iW", iW), check.size("iH", iH)
  window.set(self, kW, kH, dW or 1, dH or 1, padW or 0, padH or padW or 0)
  local oH, oW =
    grid.windows(grid.axis(self, "H"), self.iH), grid.windows(grid.axis(self, "W"), self.iW)
  self.oH, self.oW = oH, oW
  grid.addParameters(self, { oH, oW, outputs, inputs, self.kH, self.kW }, { outputs, oH, oW })
end

SpatialConvolutionLocal.noBias = nn.SpatialConvolution.noBias
SpatialConvolutionLocal.reset = nn.SpatialConvolution.reset
SpatialConvolutionLocal.__tostring__ = nn.SpatialConvolution.__tostring__
grid.keepsScratch(SpatialConvolutionLocal, parent)

---@param layer nn.Module
---@param input any
---@return integer[] size of the output
local function outputSize(layer, input)
  local size = grid.measure(layer, input, 3)
  local planes, height, width = table.unpack(size, #size - 2)
  if planes ~= layer.nInputPlane or height ~= layer.iH or width ~= layer.iW then
    local got = errors.describe(input)
    errors.raise("expected %dx%dx%d images, got %s", layer.nInputPlane, layer.iH, layer.iW, got)
  end
  size[#size - 2], size[#size - 1], size[#size] = layer.nOutputPlane, layer.oH, layer.oW
  return size
end

---@param layer nn.Module
---@param images torch.Tensor
---@return torch.Tensor patches output pixels x images x the values in a window; to be overwritten
local function blankPatches(layer, images)
  local count, taps = images:dim() == 4 and images:size(1) or 1, layer.kH * layer.kW
  return grid.scratch(
    layer,
    "patches",
    images,
    { layer.oH * layer.oW, count, layer.nInputPlane * taps }
  )
end

---@param layer nn.Module
---@param images torch.Tensor
---@param patches torch.Tensor
---@param visit fun(pixels: torch.Tensor, copies: torch.Tensor) for each place in the window
local function pairUp(layer, images, patches, visit)
  local batch = images:dim() == 3 and utils.addSingletonDimension(images) or images
  local taps = patches:view(layer.oH, layer.oW, batch:size(1), -1, layer.kH, layer.kW)
  taps = taps:permute(5, 6, 3, 4, 1, 2)
  grid.eachTap(batch, 3, grid.axis(layer, "H"), layer.oH, function(row, rows, top)
    grid.eachTap(rows, 4, grid.axis(layer, "W"), layer.oW, function(column, pixels, left)
      visit(
        pixels,
        taps[row][column]:narrow(3, top, pixels:size(3)):narrow(4, left, pixels:size(4))
      )
    end)
  end)
end

---@param layer nn.Module
---@param images torch.Tensor
---@return torch.Tensor patches
local function patchesOf(layer, images)
  local patches = blankPatches(layer, images):zero()
  pairUp(layer, images, patches, function(pixels, copies)
    copies:copy(pixels)
  end)
  return patches
end

---@param layer nn.Module
---@param weight torch.Tensor
---@return torch.Tensor view output pixels x nOutputPlane x the values in a window
local function matrices(layer, weight)
  return weight:view(layer.oH * layer.oW, layer.nOutputPlane, -1)
end

---@param layer nn.Module
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor output pixels x images x nOutputPlane
local function byPixel(layer, input, gradOutput)
  grid.checkGradient(gradOutput, input, outputSize(layer, input))
  local planes =
    grid.dense(layer, "gradOutput", gradOutput):view(-1, layer.nOutputPlane, layer.oH * layer.oW)
  return grid.dense(layer, "products", planes:permute(3, 1, 2))
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialConvolutionLocal:updateOutput(input)
  local size, products = outputSize(self, input), grid.scratch(self, "products", input)
  products:bmm(patchesOf(self, input), matrices(self, self.weight):transpose(2, 3))
  local rows = grid.store(self.output, products:permute(2, 3, 1), size):view(products:size(2), -1)
  if self.bias then
    rows:add(self.bias:view(1, -1):expandAs(rows))
  end
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialConvolutionLocal:updateGradInput(input, gradOutput)
  if self.gradInput then
    local dy = byPixel(self, input, gradOutput)
    local patches = blankPatches(self, input):bmm(dy, matrices(self, self.weight))
    local sums = self.gradInput:resizeAs(input)
    if precision.exactUpTo[debug.getmetatable(input)] then -- each pixel adds up a window's worth
      sums, patches = scratch.wide(self, "sums", input), scratch.widen(self, "wide", patches)
    end
    pairUp(self, sums:resizeAs(input):zero(), patches, function(pixels, copies)
      pixels:add(copies)
    end)
    self.gradInput:copy(sums)
  end
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function SpatialConvolutionLocal:accGradParameters(input, gradOutput, scale)
  local dy = byPixel(self, input, gradOutput)
  if self.gradWeight then
    matrices(self, self.gradWeight):baddbmm(scale or 1, dy:transpose(2, 3), patchesOf(self, input))
  end
  if self.bias and self.gradBias then
    self.gradBias:add(scale or 1, dy:sum(2):transpose(1, 3))
  end
end

return SpatialConvolutionLocal
