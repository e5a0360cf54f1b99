-- Surrounds an image, or each of a batch, with zeros.

local nn, torch = require("nn"), require("torch")
local padding = require("nn.internal.padding")

---@class nn.SpatialZeroPadding : nn.Module
---@field pad_l integer a negative one crops
---@field pad_r integer
---@field pad_t integer
---@field pad_b integer
local SpatialZeroPadding, parent = torch.class("nn.SpatialZeroPadding", "nn.Module", nn)

---@param left integer
---@param right? integer like top and bottom, the same as left by default
---@param top? integer
---@param bottom? integer
function SpatialZeroPadding:__init(left, right, top, bottom)
  parent.__init(self)
  padding.set(self, left, right, top, bottom)
end

padding.define(SpatialZeroPadding, "zeros")

return SpatialZeroPadding
