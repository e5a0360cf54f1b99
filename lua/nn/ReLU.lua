-- The rectified linear unit: `max(x, 0)`.

local nn, torch = require("nn"), require("torch")

---@class nn.ReLU : nn.Threshold
local ReLU, parent = torch.class("nn.ReLU", "nn.Threshold", nn)

-- For layers that were saved as cudnn.ReLU, which has neither field.
ReLU.threshold, ReLU.val = 0, 0

---@param inplace? boolean true overwrites the input, which saves memory; false by default
function ReLU:__init(inplace)
  parent.__init(self, 0, 0, inplace)
end

return ReLU
