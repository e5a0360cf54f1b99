-- Batch normalisation of each channel over a batch of images.

local nn, torch = require("nn"), require("torch")

---Input and output are N x C x H x W, and `features` is C. The statistics are taken over N, H and
---W.
---@class nn.SpatialBatchNormalization : nn.BatchNormalization
local SpatialBatchNormalization =
  torch.class("nn.SpatialBatchNormalization", "nn.BatchNormalization", nn)

SpatialBatchNormalization.__version = 2
SpatialBatchNormalization.nDim = 4

return SpatialBatchNormalization
