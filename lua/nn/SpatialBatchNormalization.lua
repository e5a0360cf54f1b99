-- Batch normalisation of each channel over a batch of images.

local nn, torch = require("nn"), require("torch")

---@class nn.SpatialBatchNormalization : nn.BatchNormalization
local SpatialBatchNormalization =
  torch.class("nn.SpatialBatchNormalization", "nn.BatchNormalization", nn)

SpatialBatchNormalization.__version = 2
SpatialBatchNormalization.nDim = 4

return SpatialBatchNormalization
