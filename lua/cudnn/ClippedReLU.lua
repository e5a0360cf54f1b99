-- Clamps each element to the range from 0 to a ceiling.

local check = require("nn.internal.check")
local cudnn, torch = require("cudnn"), require("torch")

---@class cudnn.ClippedReLU : nn.HardTanh
---@field ceiling number
local ClippedReLU, parent = torch.class("cudnn.ClippedReLU", "nn.HardTanh", cudnn)

---@param ceiling number
---@param inplace? boolean true overwrites the input; false by default
function ClippedReLU:__init(ceiling, inplace)
  parent.__init(self, 0, check.number("the ceiling", ceiling), inplace)
  self.ceiling = ceiling
end

---@return number low
---@return number high
function ClippedReLU:limits()
  return 0, self.ceiling
end

return ClippedReLU
