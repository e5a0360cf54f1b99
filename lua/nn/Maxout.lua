-- The element-wise maximum of several linear maps.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.Maxout : nn.Sequential
local Maxout, parent = torch.class("nn.Maxout", "nn.Sequential", nn)

---@param inputSize integer
---@param outputSize integer
---@param count integer of maps
---@param preprocess? nn.Module runs before the maximum
function Maxout:__init(inputSize, outputSize, count, preprocess)
  parent.__init(self)
  self:add(
    nn.Linear(inputSize, check.size("outputSize", outputSize) * check.size("the count", count))
  )
  self:add(nn.View(count, outputSize):setNumInputDims(1))
  if preprocess then
    self:add(preprocess)
  end
  self:add(nn.Max(1, 2))
end

return Maxout
