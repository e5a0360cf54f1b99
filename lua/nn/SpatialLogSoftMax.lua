-- Log-softmax over the channels at each pixel, which is what `nn.LogSoftMax` does with images.

local nn, torch = require("nn"), require("torch")

---@class nn.SpatialLogSoftMax : nn.LogSoftMax
local SpatialLogSoftMax = torch.class("nn.SpatialLogSoftMax", "nn.LogSoftMax", nn)
require("nn.internal.passFor")(SpatialLogSoftMax, "nn.Module")

return SpatialLogSoftMax
