-- A 2-D convolution between the pairs of planes that a table lists.

local connections = require("nn.internal.connections")
local nn, torch = require("nn"), require("torch")

---@class nn.SpatialConvolutionMap : nn.Module
---@field connTable torch.Tensor a row { input plane, output plane } for each connection
---@field weight torch.Tensor connections x kH x kW
local SpatialConvolutionMap = torch.class("nn.SpatialConvolutionMap", "nn.Module", nn)

connections.define(SpatialConvolutionMap, false)

return SpatialConvolutionMap
