-- Extends an image, or each of a batch, by repeating its edge pixels.

local nn, torch = require("nn"), require("torch")
local padding = require("nn.internal.padding")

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

padding.define(SpatialReplicationPadding, "repeat")

return SpatialReplicationPadding
