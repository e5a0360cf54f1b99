-- 1-D convolution over a sequence of frames, or a batch of them.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")

---N x T x `inputFrameSize` becomes N x oT x `outputFrameSize`, where
---`oT = floor((T - kW) / dW) + 1`. **The features come last**, and the batch is optional. Weight
---and bias start uniform within `1 / sqrt(kW * inputFrameSize)` of 0.
---@class nn.TemporalConvolution : nn.Module
---@field weight torch.Tensor outputFrameSize x (kW * inputFrameSize)
---@field noBias nn.NoBias
local TemporalConvolution, parent = torch.class("nn.TemporalConvolution", "nn.Module", nn)

---@param inputFrameSize integer features of an input frame
---@param outputFrameSize integer features of an output frame
---@param kW integer frames in a window
---@param dW? integer the stride; 1 by default
function TemporalConvolution:__init(inputFrameSize, outputFrameSize, kW, dW)
  parent.__init(self)
  self.inputFrameSize = check.size("inputFrameSize", inputFrameSize)
  self.outputFrameSize = check.size("outputFrameSize", outputFrameSize)
  self.kW, self.dW = check.size("kW", kW), check.size("dW", dW or 1)
  local outputs = self.outputFrameSize
  grid.addParameters(self, { outputs, self.kW * self.inputFrameSize }, { outputs })
end

---@param deviation? number
function TemporalConvolution:reset(deviation)
  grid.draw(self, deviation, self.weight:size(2))
end

---@param layer nn.Module
---@param weight torch.Tensor
---@return torch.Tensor view outputs x inputs x window
local function filters(layer, weight)
  return weight:view(layer.outputFrameSize, -1, layer.inputFrameSize):transpose(2, 3)
end

lowering.define(TemporalConvolution, {
  sequence = true,
  describe = function(layer)
    return lowering.alongFrames(layer, filters(layer, layer.weight), 1)
  end,
  fold = function(layer, gradient)
    filters(layer, layer.gradWeight):add(gradient)
  end,
})

return TemporalConvolution
