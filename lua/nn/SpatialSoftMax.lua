-- Softmax over the channels at each pixel, which is what `nn.SoftMax` does with images.

local nn, torch = require("nn"), require("torch")

---@class nn.SpatialSoftMax : nn.SoftMax
local SpatialSoftMax = torch.class("nn.SpatialSoftMax", "nn.SoftMax", nn)
require("nn.internal.passFor")(SpatialSoftMax, "nn.Module")

return SpatialSoftMax
