-- Divides each value by a power of the mean square of the same pixel in neighbouring planes.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local response = require("nn.internal.response")

---@class nn.SpatialCrossMapLRN : nn.Module
local SpatialCrossMapLRN, parent = torch.class("nn.SpatialCrossMapLRN", "nn.Module", nn)

---@param size integer how many planes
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
