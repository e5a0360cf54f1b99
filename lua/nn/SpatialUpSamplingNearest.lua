-- Enlarges an image, or each of a batch, by repeating each pixel.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

local SUM = 3

---@class nn.SpatialUpSamplingNearest : nn.Module
---@field scale_factor integer
local SpatialUpSamplingNearest, parent = torch.class("nn.SpatialUpSamplingNearest", "nn.Module", nn)

---@param scale integer
function SpatialUpSamplingNearest:__init(scale)
  parent.__init(self)
  resampling.setScale(self, check.number("the scale", scale))
end

---Repeating is the gradient of summing, and the other way round.
---@param layer nn.Module
---@return any ... the window of that sum pooling
local function blocks(layer)
  local scale = layer.scale_factor
  return scale, scale, scale, scale, 0, 0, 1, 1, SUM, false
end

---@param layer nn.Module
---@param input any
---@return integer[] size
local function outputSize(layer, input)
  local size, scale = grid.measure(layer, input, 3), layer.scale_factor
  size[#size - 1], size[#size] = size[#size - 1] * scale, size[#size] * scale
  return size
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialUpSamplingNearest:updateOutput(input)
  local output = grid.resize(self.output, input, outputSize(self, input))
  kernels.pool_grad(output, output, input, nil, blocks(self))
  return output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialUpSamplingNearest:updateGradInput(input, gradOutput)
  if self.gradInput then
    grid.checkGradient(gradOutput, input, outputSize(self, input))
    kernels.pool(self.gradInput, nil, gradOutput, blocks(self))
  end
  return self.gradInput
end

---@return string
function SpatialUpSamplingNearest:__tostring__()
  return ("%s(%s)"):format(torch.type(self), resampling.scaleText(self))
end

return SpatialUpSamplingNearest
