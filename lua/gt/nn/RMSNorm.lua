-- Root mean square normalisation, over the last dimension. It has no bias.

local layers, torch = require("gt.nn"), require("torch")

---    output = input / sqrt(mean(input^2) + epsilon) * weight
---@class gt.nn.RMSNorm : gt.nn.LayerNorm
local RMSNorm = torch.class("gt.nn.RMSNorm", "gt.nn.LayerNorm", layers)

RMSNorm.centres = false

return RMSNorm
