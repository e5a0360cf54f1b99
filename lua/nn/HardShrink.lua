-- Zeroes the elements within `lambda` of 0, and keeps the others.

local nn, torch = require("nn"), require("torch")

---`nn.HardShrink([lambda])`
---@class nn.HardShrink : nn.Module
---@field lambda number the constructor's argument, 0.5 by default
local HardShrink = torch.class("nn.HardShrink", "nn.Module", nn)

require("nn.internal.shrinkage")(HardShrink, false)

return HardShrink
