-- A 2-D convolution between only those pairs of channels that a table lists.

local connections = require("nn.internal.connections")
local nn, torch = require("nn"), require("torch")

---`nn.SpatialConvolutionMap(connections, kW, kH [, dW, dH])`
---`nn.tables` makes the connections. The strides are 1 by default, and there is no padding. It
---takes as long as a convolution with every connection.
---@class nn.SpatialConvolutionMap : nn.Module
---@field connTable torch.Tensor a row { input plane, output plane } for each connection
---@field weight torch.Tensor connections x kH x kW
---@field noBias nn.NoBias
local SpatialConvolutionMap = torch.class("nn.SpatialConvolutionMap", "nn.Module", nn)

connections.define(SpatialConvolutionMap, false)

return SpatialConvolutionMap
