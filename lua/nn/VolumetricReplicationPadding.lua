-- Extends a volume, or each of a batch, by repeating its faces.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---`nn.VolumetricReplicationPadding(left [, right, top, bottom, front, back])`
---In N x C x T x H x W, T grows by `front + back`, H by `top + bottom` and W by `left + right`.
---@class nn.VolumetricReplicationPadding : nn.Module
local VolumetricReplicationPadding, parent =
  torch.class("nn.VolumetricReplicationPadding", "nn.Module", nn)

local SIDES = { "pleft", "pright", "ptop", "pbottom", "pfront", "pback" }

---@param ... integer? voxels to add, each `left` by default; a negative number crops
function VolumetricReplicationPadding:__init(...)
  parent.__init(self)
  local amounts = { ... }
  for i, side in ipairs(SIDES) do
    self[side] = check.number("the padding", amounts[i] or amounts[1])
  end
end

resampling.define(VolumetricReplicationPadding, function(layer, input)
  local size = grid.measure(layer, input, 4)
  return {
    resampling.replicated(size[#size - 2], layer.pfront, layer.pback),
    resampling.replicated(size[#size - 1], layer.ptop, layer.pbottom),
    resampling.replicated(size[#size], layer.pleft, layer.pright),
  }
end)

---@return string
function VolumetricReplicationPadding:__tostring__()
  local parts = {}
  for i, side in ipairs(SIDES) do
    parts[i] = ("%s=%d"):format(side:sub(2), self[side])
  end
  return ("%s(%s)"):format(torch.type(self), table.concat(parts, ", "))
end

return VolumetricReplicationPadding
