-- A 2-D convolution with gaps between the places of its window.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.SpatialDilatedConvolution : nn.SpatialConvolution
---@field dilationW integer
---@field dilationH integer
local SpatialDilatedConvolution, parent =
  torch.class("nn.SpatialDilatedConvolution", "nn.SpatialConvolution", nn)

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param ... integer? dW, dH, padW, padH, and then dilationW and dilationH, 1 by default
function SpatialDilatedConvolution:__init(nInputPlane, nOutputPlane, kW, kH, ...)
  local dW, dH, padW, padH, dilationW, dilationH = ...
  parent.__init(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
  self.dilationW = check.size("dilationW", dilationW or 1)
  self.dilationH = check.size("dilationH", dilationH or 1)
end

return SpatialDilatedConvolution
