-- Limits each element to a range: `min(max(x, low), high)`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.Clamp : nn.HardTanh
local Clamp, parent = torch.class("nn.Clamp", "nn.HardTanh", nn)

---@param low number
---@param high number
function Clamp:__init(low, high)
  parent.__init(self, check.number("the minimum", low), check.number("the maximum", high))
end

return Clamp
