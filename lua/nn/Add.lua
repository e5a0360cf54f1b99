-- Adds a learnt bias to each sample, or one learnt number to all elements.

local nn, torch = require("nn"), require("torch")

local sqrt = math.sqrt

---    output = input + bias
---
---The input is one sample of `inputSize` elements, or a batch of them. The bias starts uniform
---within `1 / sqrt(its first size)` of 0.
---@class nn.Add : nn.CAdd
---@field scalar? boolean
local Add, parent = torch.class("nn.Add", "nn.CAdd", nn)
require("nn.internal.passFor")(Add, "nn.Module")

---@param inputSize integer|torch.Storage the size of a sample, or a LongStorage of its sizes
---@param scalar? boolean true learns one number for all elements; false by default
function Add:__init(inputSize, scalar)
  parent.__init(self, scalar and 1 or inputSize)
  self.scalar = scalar
end

---@param deviation? number
function Add:reset(deviation)
  parent.reset(self, deviation or (1 / sqrt(3 * self.bias:size(1))))
end

return Add
