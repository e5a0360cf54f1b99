-- 3-D max pooling with gaps between the places of its window.

local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")

---@class nn.VolumetricDilatedMaxPooling : nn.VolumetricMaxPooling
local VolumetricDilatedMaxPooling, parent =
  torch.class("nn.VolumetricDilatedMaxPooling", "nn.VolumetricMaxPooling", nn)

---@param ... integer? those of nn.VolumetricMaxPooling; then dilationT, dilationW and dilationH
function VolumetricDilatedMaxPooling:__init(...)
  parent.__init(self, ...)
  local dilationT, dilationW, dilationH = table.unpack({ ... }, 10, 12)
  volume.set(self, "dilation", 1, { dilationT or 1, dilationW or 1, dilationH or 1 })
end

return VolumetricDilatedMaxPooling
