-- Surrounds an image, or each of a batch, with zeros.

local nn, torch = require("nn"), require("torch")
local padding = require("nn.internal.padding")

---N x C x H x W becomes N x C x (H + top + bottom) x (W + left + right).
---@class nn.SpatialZeroPadding : nn.Module
---@field pad_l integer a negative one crops
---@field pad_r integer
---@field pad_t integer
---@field pad_b integer
local SpatialZeroPadding, parent = torch.class("nn.SpatialZeroPadding", "nn.Module", nn)

---@param left integer pixels to add; a negative number crops
---@param right? integer `left` by default
---@param top? integer `left` by default
---@param bottom? integer `left` by default
function SpatialZeroPadding:__init(left, right, top, bottom)
  parent.__init(self)
  padding.set(self, left, right, top, bottom)
end

padding.define(SpatialZeroPadding, "zeros")

return SpatialZeroPadding
