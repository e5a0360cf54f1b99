-- `nn.SpatialFractionalMaxPooling` for volumes. Unlike the other volumetric layers, it takes N x C
-- x H x W x T.

local irregularPooling = require("nn.internal.irregularPooling")
local nn, torch = require("nn"), require("torch")

---`nn.VolumetricFractionalMaxPooling(kT, kW, kH, outT, outW, outH)`
---@class nn.VolumetricFractionalMaxPooling : nn.Module
---@field randomSamples? torch.Tensor batch x planes x 3, which place the windows
---@field fixPoolingRegions nn.FixPoolingRegions
---@field protected initSampleBuffer_ function
local VolumetricFractionalMaxPooling =
  torch.class("nn.VolumetricFractionalMaxPooling", "nn.Module", nn)

irregularPooling.defineFractional(VolumetricFractionalMaxPooling, { "T", "W", "H" }, { 3, 2, 1 })

return VolumetricFractionalMaxPooling
