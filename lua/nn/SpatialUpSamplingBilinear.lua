-- Resizes an image, or each of a batch, by bilinear interpolation. The corner pixels stay in place.

local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---With a factor, N x C x H x W becomes N x C x (H * scale) x (W * scale).
---@class nn.SpatialUpSamplingBilinear : nn.Module
---@field scale_factor? integer
local SpatialUpSamplingBilinear, parent =
  torch.class("nn.SpatialUpSamplingBilinear", "nn.Module", nn)

---@param scale integer|{ oheight: integer, owidth: integer } a whole factor, or the output's size
function SpatialUpSamplingBilinear:__init(scale)
  parent.__init(self)
  resampling.setScale(self, scale)
end

SpatialUpSamplingBilinear.__tostring__ = nn.SpatialUpSamplingNearest.__tostring__

resampling.define(SpatialUpSamplingBilinear, function(layer, input)
  return resampling.enlarged(layer, grid.measure(layer, input, 3), 2, true)
end)

return SpatialUpSamplingBilinear
