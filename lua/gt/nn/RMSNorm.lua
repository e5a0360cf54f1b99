-- Divides the last dimension by its root mean square, and then scales each feature.

local layers, torch = require("gt.nn"), require("torch")

---@class gt.nn.RMSNorm : gt.nn.LayerNorm
local RMSNorm = torch.class("gt.nn.RMSNorm", "gt.nn.LayerNorm", layers)

RMSNorm.centres = false

return RMSNorm
