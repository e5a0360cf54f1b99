-- LeNet's pooling: sums each window, and then applies a learnt weight and bias to each channel.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

---Its shapes are those of `nn.SpatialMaxPooling`, without padding. Parameters start uniform within
---`1 / sqrt(kW * kH)` of 0.
---@class nn.SpatialSubSampling : nn.Module
---@field weight torch.Tensor one for each plane, like the bias
---@field noBias nn.NoBias
local SpatialSubSampling, parent = torch.class("nn.SpatialSubSampling", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param kW integer the window's width
---@param kH integer the window's height
---@param dW? integer the horizontal stride; 1 by default
---@param dH? integer the vertical stride; 1 by default
function SpatialSubSampling:__init(nInputPlane, kW, kH, dW, dH)
  parent.__init(self)
  self.nInputPlane = check.size("nInputPlane", nInputPlane)
  window.set(self, kW, kH, dW or 1, dH or 1, 0, 0)
  grid.addParameters(self, { self.nInputPlane }, { self.nInputPlane })
end

---@param deviation? number
function SpatialSubSampling:reset(deviation)
  grid.draw(self, deviation, self.kW * self.kH)
end

---Early files have planes x kH x kW weights. Torch7 reads the first of those as one for each plane.
---@param layer nn.SpatialSubSampling
---@param weight torch.Tensor or its gradient
---@return torch.Tensor view
local function byPlane(layer, weight)
  return weight:view(-1):narrow(1, 1, layer.nInputPlane)
end

lowering.define(SpatialSubSampling, {
  describe = function(layer)
    local weight = byPlane(layer, layer.weight)
      :view(-1, 1, 1, 1)
      :expand(layer.nInputPlane, 1, layer.kH, layer.kW)
    return lowering.overImages(layer, weight, layer.bias, layer.nInputPlane)
  end,
  fold = function(layer, gradient)
    byPlane(layer, layer.gradWeight):add(gradient:view(layer.nInputPlane, -1):sum(2))
  end,
})

return SpatialSubSampling
