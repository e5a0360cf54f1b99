-- Clamps each element to the range from 0 to 6.

local nn, torch = require("nn"), require("torch")

---@class nn.ReLU6 : nn.HardTanh
local ReLU6, parent = torch.class("nn.ReLU6", "nn.HardTanh", nn)
require("nn.internal.passFor")(ReLU6, "nn.Module")

ReLU6.min_val, ReLU6.max_val = 0, 6 -- Torch7 saved neither

---@param inplace? boolean true overwrites the input, which saves memory; false by default
function ReLU6:__init(inplace)
  parent.__init(self, 0, 6, inplace)
end

return ReLU6
