-- Resizes images to any size, by bilinear interpolation. The corner pixels stay in place.

local check = require("nn.internal.check")
local dok = require("dok")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---`nn.SpatialReSampling({ owidth =, oheight = })`, `({ rwidth =, rheight = })`
---@class nn.SpatialReSampling : nn.Module
local SpatialReSampling, parent = torch.class("nn.SpatialReSampling", "nn.Module", nn)

---@param ... any the output's sizes, or factors on the first input's; in order, the factors come
---first
function SpatialReSampling:__init(...)
  parent.__init(self)
  local names = { { arg = "rwidth" }, { arg = "rheight" }, { arg = "owidth" }, { arg = "oheight" } }
  self.rwidth, self.rheight, self.owidth, self.oheight =
    select(2, dok.unpack({ ... }, torch.type(self), nil, table.unpack(names)))
  if not ((self.owidth or self.rwidth) and (self.oheight or self.rheight)) then
    errors.raise("expected owidth or rwidth, and oheight or rheight")
  end
end

-- As in nnx, the first input turns the factors into sizes.
resampling.define(SpatialReSampling, function(layer, input)
  local size = grid.measure(layer, input, 3)
  local height, width = size[#size - 1], size[#size]
  layer.oheight = check.size("oheight", layer.oheight or layer.rheight * height)
  layer.owidth = check.size("owidth", layer.owidth or layer.rwidth * width)
  return { resampling.linear(height, layer.oheight), resampling.linear(width, layer.owidth) }
end)

return SpatialReSampling
