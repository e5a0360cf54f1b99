-- nn.ClassNLLCriterion at each pixel: batch x classes x height x width, against batch x height x width.

local nn, torch = require("nn"), require("torch")
local pixelLoss = require("nn.internal.pixelLoss")

---@class nn.SpatialClassNLLCriterion : nn.ClassNLLCriterion
local SpatialClassNLLCriterion, parent =
  torch.class("nn.SpatialClassNLLCriterion", "nn.ClassNLLCriterion", nn)
require("nn.internal.passFor")(SpatialClassNLLCriterion, "nn.Criterion")

pixelLoss.define(SpatialClassNLLCriterion, parent, 4)

return SpatialClassNLLCriterion
