-- AlexNet's local response normalisation, across channels.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local response = require("nn.internal.response")

---    output = input / (k + alpha * mean(input^2))^beta
---
---The mean is over the same pixel in `size` neighbouring channels. The shape, N x C x H x W, stays.
---@class nn.SpatialCrossMapLRN : nn.Module
local SpatialCrossMapLRN, parent = torch.class("nn.SpatialCrossMapLRN", "nn.Module", nn)

---@param size integer how many channels
---@param alpha? number 1e-4 by default
---@param beta? number 0.75 by default
---@param k? number 1 by default
function SpatialCrossMapLRN:__init(size, alpha, beta, k)
  parent.__init(self)
  response.set(self, size, alpha, beta)
  self.k = check.number("k", k or 1)
end

response.define(SpatialCrossMapLRN, true)

return SpatialCrossMapLRN
