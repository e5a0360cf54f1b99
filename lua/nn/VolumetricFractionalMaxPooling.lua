-- 3-D max pooling over randomly spaced windows. As in Torch7, and unlike the other volumetric
-- layers, it takes planes x height x width x time.

local irregularPooling = require("nn.internal.irregularPooling")
local nn, torch = require("nn"), require("torch")

---@class nn.VolumetricFractionalMaxPooling : nn.Module
---@field randomSamples? torch.Tensor batch x planes x 3, which place the windows
local VolumetricFractionalMaxPooling =
  torch.class("nn.VolumetricFractionalMaxPooling", "nn.Module", nn)

irregularPooling.defineFractional(VolumetricFractionalMaxPooling, { "T", "W", "H" }, { 3, 2, 1 })

return VolumetricFractionalMaxPooling
