-- The transpose of `nn.SpatialConvolutionMap`, with the same arguments.

local connections = require("nn.internal.connections")
local nn, torch = require("nn"), require("torch")

---`nn.SpatialFullConvolutionMap(connections, kW, kH [, dW, dH])`
---A height H becomes `(H - 1) * dH + kH`, and likewise the width.
---@class nn.SpatialFullConvolutionMap : nn.Module
---@field connTable torch.Tensor a row { input plane, output plane } for each connection
---@field weight torch.Tensor connections x kH x kW
---@field noBias nn.NoBias
local SpatialFullConvolutionMap = torch.class("nn.SpatialFullConvolutionMap", "nn.Module", nn)

connections.define(SpatialFullConvolutionMap, true)

return SpatialFullConvolutionMap
