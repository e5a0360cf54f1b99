-- nn.SpatialConvolution with its weights kept as a matrix, a row for each output plane.

local nn, torch = require("nn"), require("torch")

---@class nn.SpatialConvolutionMM : nn.SpatialConvolution
local SpatialConvolutionMM, parent =
  torch.class("nn.SpatialConvolutionMM", "nn.SpatialConvolution", nn)

---@param ... integer as for nn.SpatialConvolution
function SpatialConvolutionMM:__init(...)
  parent.__init(self, ...)
  self.weight = self.weight:view(self.nOutputPlane, -1)
  self.gradWeight = self.gradWeight:view(self.nOutputPlane, -1)
end

return SpatialConvolutionMM
