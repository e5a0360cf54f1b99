-- Sums each window of frames, and then scales and shifts each feature.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")

---Its shapes are those of `nn.TemporalMaxPooling`. Parameters start uniform within `1 / sqrt(kW)`
---of 0.
---@class nn.TemporalSubSampling : nn.Module
---@field weight torch.Tensor one for each feature, like the bias
---@field noBias nn.NoBias
local TemporalSubSampling, parent = torch.class("nn.TemporalSubSampling", "nn.Module", nn)

---@param inputFrameSize integer features of an input frame
---@param kW integer frames in a window
---@param dW? integer the stride; 1 by default
function TemporalSubSampling:__init(inputFrameSize, kW, dW)
  parent.__init(self)
  self.inputFrameSize = check.size("inputFrameSize", inputFrameSize)
  self.kW, self.dW = check.size("kW", kW), check.size("dW", dW or 1)
  grid.addParameters(self, { self.inputFrameSize }, { self.inputFrameSize })
end

---@param deviation? number
function TemporalSubSampling:reset(deviation)
  grid.draw(self, deviation, self.kW)
end

lowering.define(TemporalSubSampling, {
  sequence = true,
  describe = function(layer)
    local features = layer.inputFrameSize
    return lowering.alongFrames(
      layer,
      layer.weight:view(-1, 1, 1):expand(features, 1, layer.kW),
      features
    )
  end,
  fold = function(layer, gradient)
    layer.gradWeight:add(gradient:sum(3))
  end,
})

return TemporalSubSampling
