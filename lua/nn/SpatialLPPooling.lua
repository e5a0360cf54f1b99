-- The p-th root of the sum of the p-th powers in each window.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

---@class nn.SpatialLPPooling : nn.Sequential
local SpatialLPPooling, parent = torch.class("nn.SpatialLPPooling", "nn.Sequential", nn)

---@param _nInputPlane integer
---@param pnorm number
---@param kW integer
---@param kH integer
---@param dW? integer kW by default
---@param dH? integer kH by default
function SpatialLPPooling:__init(_nInputPlane, pnorm, kW, kH, dW, dH)
  parent.__init(self)
  if check.number("the power", pnorm) <= 0 then
    errors.raise("expected a positive power, got %s", pnorm)
  end
  window.set(self, kW, kH, dW or kW, dH or kH, 0, 0)
  self:add(pnorm == 2 and nn.Square() or nn.Power(pnorm))
  self:add(nn.SpatialAveragePooling(self.kW, self.kH, self.dW, self.dH))
  self:add(nn.MulConstant(self.kW * self.kH))
  self:add(pnorm == 2 and nn.Sqrt() or nn.Power(1 / pnorm))
end

return SpatialLPPooling
