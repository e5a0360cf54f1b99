-- Averages along a dimension.

local nn, torch = require("nn"), require("torch")

---@class nn.Mean : nn.Sum
local Mean, parent = torch.class("nn.Mean", "nn.Sum", nn)

Mean.sizeAverage = true -- for saved layers from before that field

---@param dimension? integer 1 by default
---@param nInputDims? integer
function Mean:__init(dimension, nInputDims)
  parent.__init(self, dimension, nInputDims, true)
end

return Mean
