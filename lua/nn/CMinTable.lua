-- The element-wise minimum of a table of tensors. Of equal ones, the first gets the gradient.

local nn, torch = require("nn"), require("torch")

---@class nn.CMinTable : nn.CMaxTable
local CMinTable = torch.class("nn.CMinTable", "nn.CMaxTable", nn)
require("nn.internal.passFor")(CMinTable, "nn.Module")

CMinTable.choose = "cmin"

return CMinTable
