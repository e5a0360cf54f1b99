-- A 3-D convolution with gaps between the places of its window.

local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")

---@class nn.VolumetricDilatedConvolution : nn.VolumetricConvolution
local VolumetricDilatedConvolution, parent =
  torch.class("nn.VolumetricDilatedConvolution", "nn.VolumetricConvolution", nn)

---@param ... integer? those of nn.VolumetricConvolution; then dilationT, dilationW and dilationH
function VolumetricDilatedConvolution:__init(...)
  parent.__init(self, ...)
  local dilationT, dilationW, dilationH = table.unpack({ ... }, 12, 14)
  volume.set(self, "dilation", 1, { dilationT or 1, dilationW or 1, dilationH or 1 })
end

return VolumetricDilatedConvolution
