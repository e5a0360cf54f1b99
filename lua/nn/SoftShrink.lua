-- Moves each element towards 0 by at most lambda.

local nn, torch = require("nn"), require("torch")

---@class nn.SoftShrink : nn.Module
---@field lambda number the constructor's argument, 0.5 by default
local SoftShrink = torch.class("nn.SoftShrink", "nn.Module", nn)

require("nn.internal.shrinkage")(SoftShrink, true)

return SoftShrink
