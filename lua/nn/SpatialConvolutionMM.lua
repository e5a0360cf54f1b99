-- `nn.SpatialConvolution` with its weight kept as a matrix, a row for each output channel.

local nn, torch = require("nn"), require("torch")

---`nn.SpatialConvolutionMM(nInputPlane, nOutputPlane, kW, kH [, dW, dH, padW, padH, groups])`
---@class nn.SpatialConvolutionMM : nn.SpatialConvolution
local SpatialConvolutionMM, parent =
  torch.class("nn.SpatialConvolutionMM", "nn.SpatialConvolution", nn)

---@param ... integer as for `nn.SpatialConvolution`
function SpatialConvolutionMM:__init(...)
  parent.__init(self, ...)
  self.weight = self.weight:view(self.nOutputPlane, -1)
  self.gradWeight = self.gradWeight:view(self.nOutputPlane, -1)
end

return SpatialConvolutionMM
