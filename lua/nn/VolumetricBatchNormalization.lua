-- Batch normalisation of each channel over a batch of volumes.

local nn, torch = require("nn"), require("torch")

---Input and output are N x C x T x H x W, and `features` is C.
---@class nn.VolumetricBatchNormalization : nn.BatchNormalization
local VolumetricBatchNormalization =
  torch.class("nn.VolumetricBatchNormalization", "nn.BatchNormalization", nn)

VolumetricBatchNormalization.__version = 2
VolumetricBatchNormalization.nDim = 5

return VolumetricBatchNormalization
