-- Convolves each feature of a sequence by itself.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")

---@class nn.TemporalRowConvolution : nn.Module
---@field weight torch.Tensor inputFrameSize x 1 x kW
---@field featFirst boolean whether a sequence is features x frames
local TemporalRowConvolution, parent = torch.class("nn.TemporalRowConvolution", "nn.Module", nn)

---@param inputFrameSize integer
---@param kW integer
---@param dW? integer 1 by default
---@param featFirst? boolean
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
