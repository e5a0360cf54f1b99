-- 2-D max pooling whose window skips pixels.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---`nn.SpatialDilatedMaxPooling(kW, kH [, dW, dH, padW, padH, dilationW, dilationH])`
---It is `nn.SpatialMaxPooling` with a window that spans `dilationH * (kH - 1) + 1` rows, and
---likewise columns.
---@class nn.SpatialDilatedMaxPooling : nn.SpatialMaxPooling
---@field dilationW integer
---@field dilationH integer
local SpatialDilatedMaxPooling, parent =
  torch.class("nn.SpatialDilatedMaxPooling", "nn.SpatialMaxPooling", nn)

---@param kW integer the window's width
---@param kH integer the window's height
---@param ... integer? as for `nn.SpatialMaxPooling`; the dilations are 1 by default
function SpatialDilatedMaxPooling:__init(kW, kH, ...)
  local dW, dH, padW, padH, dilationW, dilationH = ...
  parent.__init(self, kW, kH, dW, dH, padW, padH)
  self.dilationW = check.size("dilationW", dilationW or 1)
  self.dilationH = check.size("dilationH", dilationH or 1)
end

return SpatialDilatedMaxPooling
