-- Max pooling to a fixed size, from images of any size.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local irregularPooling = require("nn.internal.irregularPooling")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---Its shapes and windows are those of `nn.SpatialAdaptiveAveragePooling`. After `forward`, the
---field `indices` holds each maximum's place in the flattened input.
---@class nn.SpatialAdaptiveMaxPooling : nn.Module
local SpatialAdaptiveMaxPooling, parent =
  torch.class("nn.SpatialAdaptiveMaxPooling", "nn.Module", nn)

---@param W integer the output's width
---@param H integer the output's height
function SpatialAdaptiveMaxPooling:__init(W, H)
  parent.__init(self)
  self.W, self.H = check.size("W", W), check.size("H", H)
end

irregularPooling.define(SpatialAdaptiveMaxPooling, function(layer, input)
  local size = grid.measure(layer, input, 3)
  return { resampling.adaptive(size[#size - 1], layer.H), resampling.adaptive(size[#size], layer.W) }
end)

return SpatialAdaptiveMaxPooling
