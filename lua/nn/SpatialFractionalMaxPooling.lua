-- 2-D max pooling over randomly spaced windows, to a given size or by a given ratio.

local irregularPooling = require("nn.internal.irregularPooling")
local nn, torch = require("nn"), require("torch")

---@class nn.SpatialFractionalMaxPooling : nn.Module
---@field randomSamples? torch.Tensor batch x planes x 2, which place the windows
local SpatialFractionalMaxPooling = torch.class("nn.SpatialFractionalMaxPooling", "nn.Module", nn)

irregularPooling.defineFractional(SpatialFractionalMaxPooling, { "W", "H" }, { 2, 1 })

return SpatialFractionalMaxPooling
