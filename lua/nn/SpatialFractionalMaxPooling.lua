-- 2-D max pooling over randomly spaced windows, to a given size or by a given ratio.

local irregularPooling = require("nn.internal.irregularPooling")
local nn, torch = require("nn"), require("torch")

---`nn.SpatialFractionalMaxPooling(kW, kH, outW, outH)`
---The windows are `kH` x `kW`. `outW` and `outH` are the output's sizes or, if they are below 1,
---its shares of the input's. Each `forward` draws new windows.
---@class nn.SpatialFractionalMaxPooling : nn.Module
---@field randomSamples? torch.Tensor batch x planes x 2, which place the windows
---@field fixPoolingRegions nn.FixPoolingRegions
---@field protected initSampleBuffer_ function
local SpatialFractionalMaxPooling = torch.class("nn.SpatialFractionalMaxPooling", "nn.Module", nn)

irregularPooling.defineFractional(SpatialFractionalMaxPooling, { "W", "H" }, { 2, 1 })

return SpatialFractionalMaxPooling
