-- The largest value in each window of a volume or a batch of them.

local nn, torch = require("nn"), require("torch")
local volumePooling = require("nn.internal.volumePooling")

---`nn.VolumetricMaxPooling(kT, kW, kH [, dT, dW, dH, padT, padW, padH])`
---`k` is the window, `d` the stride, by default the window, and `pad` the padding on each side, 0
---by default. In N x C x T x H x W, T becomes `floor((T + 2 * padT - kT) / dT) + 1`, and likewise H
---and W.
---@class nn.VolumetricMaxPooling : nn.Module
---@field ceil_mode boolean
---@field ceil nn.Ceil
---@field floor nn.Floor
local VolumetricMaxPooling = torch.class("nn.VolumetricMaxPooling", "nn.Module", nn)

local MAX = 0

volumePooling.define(VolumetricMaxPooling, function()
  return MAX
end)

return VolumetricMaxPooling
