-- A dilated (atrous) 2-D convolution, whose window skips pixels.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---`nn.SpatialDilatedConvolution(nInputPlane, nOutputPlane, kW, kH [, dW, dH, padW, padH, dilationW,
---dilationH])`
---It is `nn.SpatialConvolution` with a window that spans `dilationH * (kH - 1) + 1` rows, and
---likewise columns.
---@class nn.SpatialDilatedConvolution : nn.SpatialConvolution
---@field dilationW integer
---@field dilationH integer
local SpatialDilatedConvolution, parent =
  torch.class("nn.SpatialDilatedConvolution", "nn.SpatialConvolution", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels
---@param kW integer the window's width
---@param kH integer the window's height
---@param ... integer? as for `nn.SpatialConvolution`; the dilations are 1 by default
function SpatialDilatedConvolution:__init(nInputPlane, nOutputPlane, kW, kH, ...)
  local dW, dH, padW, padH, dilationW, dilationH = ...
  parent.__init(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
  self.dilationW = check.size("dilationW", dilationW or 1)
  self.dilationH = check.size("dilationH", dilationH or 1)
end

return SpatialDilatedConvolution
