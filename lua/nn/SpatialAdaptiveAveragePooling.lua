-- Average pooling to a fixed size, from images of any size.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---N x C x any height x any width becomes N x C x `H` x `W`; the batch is optional. Output i of n,
---from 0, covers the inputs from `floor(i * size / n)` up to `ceil((i + 1) * size / n)`. `(1, 1)`
---is global average pooling.
---@class nn.SpatialAdaptiveAveragePooling : nn.Module
local SpatialAdaptiveAveragePooling, parent =
  torch.class("nn.SpatialAdaptiveAveragePooling", "nn.Module", nn)

---@param W integer the output's width
---@param H integer the output's height
function SpatialAdaptiveAveragePooling:__init(W, H)
  parent.__init(self)
  self.W, self.H = check.size("W", W), check.size("H", H)
end

resampling.define(SpatialAdaptiveAveragePooling, function(layer, input)
  local size = grid.measure(layer, input, 3)
  return { resampling.adaptive(size[#size - 1], layer.H), resampling.adaptive(size[#size], layer.W) }
end)

return SpatialAdaptiveAveragePooling
