-- The mean of each window of a volume or a batch of them.

local nn, torch = require("nn"), require("torch")
local volumePooling = require("nn.internal.volumePooling")

---@class nn.VolumetricAveragePooling : nn.Module
---@field ceil_mode boolean
---@field count_include_pad? boolean true unless it is false
local VolumetricAveragePooling = torch.class("nn.VolumetricAveragePooling", "nn.Module", nn)

local MEAN, MEAN_INSIDE = 1, 2

VolumetricAveragePooling.setCountIncludePad = nn.SpatialAveragePooling.setCountIncludePad
VolumetricAveragePooling.setCountExcludePad = nn.SpatialAveragePooling.setCountExcludePad

volumePooling.define(VolumetricAveragePooling, function(layer)
  return layer.count_include_pad == false and MEAN_INSIDE or MEAN
end)

return VolumetricAveragePooling
