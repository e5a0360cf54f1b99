-- The largest value in each window of a volume or a batch of them.

local nn, torch = require("nn"), require("torch")
local volumePooling = require("nn.internal.volumePooling")

---@class nn.VolumetricMaxPooling : nn.Module
---@field ceil_mode boolean
local VolumetricMaxPooling = torch.class("nn.VolumetricMaxPooling", "nn.Module", nn)

local MAX = 0

volumePooling.define(VolumetricMaxPooling, function()
  return MAX
end)

return VolumetricMaxPooling
