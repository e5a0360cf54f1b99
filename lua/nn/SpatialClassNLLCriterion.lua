-- `nn.ClassNLLCriterion` at each pixel, for segmentation.

local nn, torch = require("nn"), require("torch")
local pixelLoss = require("nn.internal.pixelLoss")

---The input is N x classes x H x W of log-probabilities, and the target is N x H x W of labels,
---from 1.
---@class nn.SpatialClassNLLCriterion : nn.ClassNLLCriterion
local SpatialClassNLLCriterion, parent =
  torch.class("nn.SpatialClassNLLCriterion", "nn.ClassNLLCriterion", nn)
require("nn.internal.passFor")(SpatialClassNLLCriterion, "nn.Criterion")

pixelLoss.define(SpatialClassNLLCriterion, parent, 4)

return SpatialClassNLLCriterion
