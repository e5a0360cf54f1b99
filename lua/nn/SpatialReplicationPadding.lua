-- Extends an image, or each of a batch, by repeating its edge pixels.

local nn, torch = require("nn"), require("torch")
local padding = require("nn.internal.padding")

---N x C x H x W becomes N x C x (H + top + bottom) x (W + left + right).
---@class nn.SpatialReplicationPadding : nn.Module
local SpatialReplicationPadding, parent =
  torch.class("nn.SpatialReplicationPadding", "nn.Module", nn)

---@param left integer pixels to add; a negative number crops
---@param right? integer `left` by default
---@param top? integer `left` by default
---@param bottom? integer `left` by default
function SpatialReplicationPadding:__init(left, right, top, bottom)
  parent.__init(self)
  padding.set(self, left, right, top, bottom)
end

padding.define(SpatialReplicationPadding, "repeat")

return SpatialReplicationPadding
