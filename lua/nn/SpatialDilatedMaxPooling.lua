-- 2-D max pooling with gaps between the places of its window.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.SpatialDilatedMaxPooling : nn.SpatialMaxPooling
---@field dilationW integer
---@field dilationH integer
local SpatialDilatedMaxPooling, parent =
  torch.class("nn.SpatialDilatedMaxPooling", "nn.SpatialMaxPooling", nn)

---@param kW integer
---@param kH integer
---@param ... integer? dW, dH, padW, padH, and then dilationW and dilationH, 1 by default
function SpatialDilatedMaxPooling:__init(kW, kH, ...)
  local dW, dH, padW, padH, dilationW, dilationH = ...
  parent.__init(self, kW, kH, dW, dH, padW, padH)
  self.dilationW = check.size("dilationW", dilationW or 1)
  self.dilationH = check.size("dilationH", dilationH or 1)
end

return SpatialDilatedMaxPooling
