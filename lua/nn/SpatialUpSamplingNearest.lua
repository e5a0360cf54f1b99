-- Enlarges an image, or each of a batch, by repeating each pixel.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")

local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---N x C x H x W becomes N x C x (H * scale) x (W * scale).
---@class nn.SpatialUpSamplingNearest : nn.Module
---@field scale_factor integer
local SpatialUpSamplingNearest, parent = torch.class("nn.SpatialUpSamplingNearest", "nn.Module", nn)

---@param scale integer a whole factor
function SpatialUpSamplingNearest:__init(scale)
  parent.__init(self)
  resampling.setScale(self, check.number("the scale", scale))
end

resampling.define(SpatialUpSamplingNearest, function(layer, input)
  return resampling.enlarged(layer, grid.measure(layer, input, 3), 2, false)
end)

---@return string
function SpatialUpSamplingNearest:__tostring__()
  return ("%s(%s)"):format(torch.type(self), resampling.scaleText(self))
end

return SpatialUpSamplingNearest
