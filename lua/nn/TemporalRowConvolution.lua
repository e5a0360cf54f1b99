-- Depthwise 1-D convolution: each feature of a sequence is convolved by itself.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")

---N x T x D becomes N x oT x D, where `oT = floor((T - kW) / dW) + 1`. The batch is optional.
---Parameters start uniform within `1 / sqrt(kW * D)` of 0.
---@class nn.TemporalRowConvolution : nn.Module
---@field weight torch.Tensor inputFrameSize x 1 x kW
---@field featFirst boolean whether a sequence is features x frames
---@field noBias nn.NoBias
local TemporalRowConvolution, parent = torch.class("nn.TemporalRowConvolution", "nn.Module", nn)

---@param inputFrameSize integer D
---@param kW integer frames in a window
---@param dW? integer the stride; 1 by default
---@param featFirst? boolean true takes and gives N x D x T; false by default
function TemporalRowConvolution:__init(inputFrameSize, kW, dW, featFirst)
  parent.__init(self)
  self.inputFrameSize = check.size("inputFrameSize", inputFrameSize)
  self.kW, self.dW, self.padW = check.size("kW", kW), check.size("dW", dW or 1), 0
  self.featFirst = check.flag("featFirst", featFirst) or false
  grid.addParameters(self, { self.inputFrameSize, 1, self.kW }, { self.inputFrameSize })
end

---@param deviation? number
function TemporalRowConvolution:reset(deviation)
  grid.draw(self, deviation, self.kW * self.inputFrameSize)
end

lowering.define(TemporalRowConvolution, {
  sequence = true,
  describe = function(layer)
    return lowering.alongFrames(layer, layer.weight:view(-1, 1, layer.kW), layer.inputFrameSize)
  end,
  fold = function(layer, gradient)
    layer.gradWeight:add(gradient)
  end,
})

return TemporalRowConvolution
