-- The mean of each window of a volume or a batch of them.

local nn, torch = require("nn"), require("torch")
local volumePooling = require("nn.internal.volumePooling")

---`nn.VolumetricAveragePooling(kT, kW, kH [, dT, dW, dH, padT, padW, padH])`
---Its arguments and shapes are those of `nn.VolumetricMaxPooling`. Padding counts as zeros in the
---mean.
---@class nn.VolumetricAveragePooling : nn.Module
---@field ceil_mode boolean
---@field count_include_pad? boolean true unless it is false
---@field ceil nn.Ceil
---@field floor nn.Floor
local VolumetricAveragePooling = torch.class("nn.VolumetricAveragePooling", "nn.Module", nn)

local MEAN, MEAN_INSIDE = 1, 2

VolumetricAveragePooling.setCountIncludePad = nn.SpatialAveragePooling.setCountIncludePad
VolumetricAveragePooling.setCountExcludePad = nn.SpatialAveragePooling.setCountExcludePad

volumePooling.define(VolumetricAveragePooling, function(layer)
  return layer.count_include_pad == false and MEAN_INSIDE or MEAN
end)

return VolumetricAveragePooling
