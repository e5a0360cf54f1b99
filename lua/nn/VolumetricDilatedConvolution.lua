-- A 3-D convolution whose window skips voxels.

local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")

---`nn.VolumetricDilatedConvolution(nInputPlane, nOutputPlane, kT, kW, kH [, dT, dW, dH, padT, padW,
---padH, dilationT, dilationW, dilationH])`
---The window spans `dilationT * (kT - 1) + 1` frames, and likewise rows and columns.
---@class nn.VolumetricDilatedConvolution : nn.VolumetricConvolution
local VolumetricDilatedConvolution, parent =
  torch.class("nn.VolumetricDilatedConvolution", "nn.VolumetricConvolution", nn)

---@param ... integer? as for `nn.VolumetricConvolution`; the dilations are 1 by default
function VolumetricDilatedConvolution:__init(...)
  parent.__init(self, ...)
  local dilationT, dilationW, dilationH = table.unpack({ ... }, 12, 14)
  volume.set(self, "dilation", 1, { dilationT or 1, dilationW or 1, dilationH or 1 })
end

return VolumetricDilatedConvolution
