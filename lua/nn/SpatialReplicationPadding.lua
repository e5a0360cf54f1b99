-- Extends an image, or each of a batch, by repeating its edge pixels.

local grid = require("nn.grid")
local nn, torch = require("nn"), require("torch")
local padding = require("nn.padding")
local resampling = require("nn.resampling")

---@class nn.SpatialReplicationPadding : nn.Module
local SpatialReplicationPadding, parent =
  torch.class("nn.SpatialReplicationPadding", "nn.Module", nn)

---@param left integer a negative one crops
---@param right? integer like top and bottom, the same as left by default
---@param top? integer
---@param bottom? integer
function SpatialReplicationPadding:__init(left, right, top, bottom)
  parent.__init(self)
  padding.set(self, left, right, top, bottom)
end

SpatialReplicationPadding.__tostring__ = padding.text

resampling.define(SpatialReplicationPadding, function(layer, input)
  local size = grid.measure(layer, input, 3)
  return {
    resampling.replicated(size[#size - 1], layer.pad_t, layer.pad_b),
    resampling.replicated(size[#size], layer.pad_l, layer.pad_r),
  }
end)

return SpatialReplicationPadding
