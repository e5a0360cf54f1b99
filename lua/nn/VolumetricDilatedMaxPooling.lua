-- 3-D max pooling whose window skips voxels.

local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")

---`nn.VolumetricDilatedMaxPooling(kT, kW, kH [, dT, dW, dH, padT, padW, padH, dilationT, dilationW,
---dilationH])`
---The window spans `dilationT * (kT - 1) + 1` frames, and likewise rows and columns.
---@class nn.VolumetricDilatedMaxPooling : nn.VolumetricMaxPooling
local VolumetricDilatedMaxPooling, parent =
  torch.class("nn.VolumetricDilatedMaxPooling", "nn.VolumetricMaxPooling", nn)

---@param ... integer? as for `nn.VolumetricMaxPooling`; the dilations are 1 by default
function VolumetricDilatedMaxPooling:__init(...)
  parent.__init(self, ...)
  local dilationT, dilationW, dilationH = table.unpack({ ... }, 10, 12)
  volume.set(self, "dilation", 1, { dilationT or 1, dilationW or 1, dilationH or 1 })
end

return VolumetricDilatedMaxPooling
