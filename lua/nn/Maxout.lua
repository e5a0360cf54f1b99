-- The element-wise maximum of several linear maps.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---    output[n] = max over i of (weight[i] * input[n] + bias[i])
---
---N x `inputSize` becomes N x `outputSize`.
---@class nn.Maxout : nn.Sequential
local Maxout, parent = torch.class("nn.Maxout", "nn.Sequential", nn)

---@param inputSize integer features of an input
---@param outputSize integer features of an output
---@param count integer how many linear maps
---@param preprocess? nn.Module runs on their N x count x outputSize results, before the maximum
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
