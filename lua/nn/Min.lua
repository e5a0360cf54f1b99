-- The smallest element along a dimension. Of equal ones, the first gets the gradient.

local nn, torch = require("nn"), require("torch")

---@class nn.Min : nn.Max
local Min = torch.class("nn.Min", "nn.Max", nn)
require("nn.internal.passFor")(Min, "nn.Module")

Min.reduction = "min"

return Min
