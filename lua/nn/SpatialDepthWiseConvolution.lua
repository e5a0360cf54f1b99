-- Depthwise convolution: each channel is convolved by itself, with `nOutputPlane` filters of its
-- own.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

---`nn.SpatialDepthWiseConvolution(nInputPlane, nOutputPlane, kW, kH [, dW, dH, padW, padH])`
---The output has `nInputPlane * nOutputPlane` channels. Its size and the initialisation are those
---of `nn.SpatialConvolution`.
---@class nn.SpatialDepthWiseConvolution : nn.Module
---@field weight torch.Tensor nOutputPlane x nInputPlane x kH x kW
---@field bias? torch.Tensor nOutputPlane x nInputPlane
---@field noBias nn.NoBias
local SpatialDepthWiseConvolution, parent =
  torch.class("nn.SpatialDepthWiseConvolution", "nn.Module", nn)

---@param nInputPlane integer input channels
---@param nOutputPlane integer output channels for each input channel
---@param kW integer the window's width
---@param kH integer the window's height
---@param ... integer? as for `nn.SpatialConvolution`
function SpatialDepthWiseConvolution:__init(nInputPlane, nOutputPlane, kW, kH, ...)
  parent.__init(self)
  local dW, dH, padW, padH = ...
  local inputs, outputs =
    check.size("nInputPlane", nInputPlane), check.size("nOutputPlane", nOutputPlane)
  self.nInputPlane, self.nOutputPlane = inputs, outputs
  window.set(self, kW, kH, dW or 1, dH or 1, padW or 0, padH or padW or 0)
  grid.addParameters(self, { outputs, inputs, self.kH, self.kW }, { outputs, inputs })
end

SpatialDepthWiseConvolution.reset = nn.SpatialConvolution.reset
SpatialDepthWiseConvolution.__tostring__ = nn.SpatialConvolution.__tostring__

lowering.define(SpatialDepthWiseConvolution, {
  describe = function(layer)
    local weight = grid.dense(layer, "weight", layer.weight:transpose(1, 2))
    local bias = layer.bias and grid.dense(layer, "bias", layer.bias:t()):view(-1)
    return lowering.overImages(
      layer,
      weight:view(-1, 1, layer.kH, layer.kW),
      bias,
      layer.nInputPlane
    )
  end,
  fold = function(layer, gradient)
    layer.gradWeight:transpose(1, 2):add(gradient)
  end,
  foldBias = function(layer, gradient)
    layer.gradBias:t():add(gradient)
  end,
})

return SpatialDepthWiseConvolution
