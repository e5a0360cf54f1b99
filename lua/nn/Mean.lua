-- Averages along a dimension.

local nn, torch = require("nn"), require("torch")

---The dimension is removed, unless it is the only one.
---@class nn.Mean : nn.Sum
local Mean, parent = torch.class("nn.Mean", "nn.Sum", nn)

Mean.sizeAverage = true -- for saved layers from before that field

---@param dimension? integer 1 by default; a negative one counts from the last
---@param nInputDims? integer the dimensions of one sample. An input with more is a batch, and the
---dimension then refers to a sample
function Mean:__init(dimension, nInputDims)
  parent.__init(self, dimension, nInputDims, true)
end

return Mean
