-- Moves each element towards 0 by at most `lambda`: `sign(x) * max(|x| - lambda, 0)`.

local nn, torch = require("nn"), require("torch")

---`nn.SoftShrink([lambda])`
---@class nn.SoftShrink : nn.Module
---@field lambda number the constructor's argument, 0.5 by default
local SoftShrink = torch.class("nn.SoftShrink", "nn.Module", nn)

require("nn.internal.shrinkage")(SoftShrink, true)

return SoftShrink
