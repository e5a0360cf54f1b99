-- max(0, input).

local nn, torch = require("nn"), require("torch")

---@class nn.ReLU : nn.Threshold
local ReLU, parent = torch.class("nn.ReLU", "nn.Threshold", nn)

-- For layers that were saved as cudnn.ReLU, which has neither field.
ReLU.threshold, ReLU.val = 0, 0

---@param inplace? boolean
function ReLU:__init(inplace)
  parent.__init(self, 0, 0, inplace)
end

return ReLU
