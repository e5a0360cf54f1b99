-- Multiplies by one learnt number.

local nn, torch = require("nn"), require("torch")

---It starts uniform between -1 and 1.
---@class nn.Mul : nn.CMul
local Mul, parent = torch.class("nn.Mul", "nn.CMul", nn)
require("nn.internal.passFor")(Mul, "nn.Module")

function Mul:__init()
  parent.__init(self, 1)
end

return Mul
