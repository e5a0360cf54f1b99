-- The mean of each window of an image or a batch of them.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

local MEAN, MEAN_INSIDE, SUM = 1, 2, 3

---Its shapes are those of `nn.SpatialMaxPooling`, but **its stride is 1 by default**. Padding
---counts as zeros in the mean.
---@class nn.SpatialAveragePooling : nn.Module
---@field ceil_mode boolean
---@field count_include_pad boolean
---@field divide boolean false gives sums
local SpatialAveragePooling, parent = torch.class("nn.SpatialAveragePooling", "nn.Module", nn)

---@param kW integer the window's width
---@param kH integer the window's height
---@param dW? integer the horizontal stride; 1 by default
---@param dH? integer the vertical stride; 1 by default
---@param padW? integer zeros added left and right; 0 by default
---@param padH? integer zeros added above and below; 0 by default
function SpatialAveragePooling:__init(kW, kH, dW, dH, padW, padH)
  parent.__init(self)
  window.set(self, kW, kH, dW or 1, dH or 1, padW or 0, padH or 0)
  self.ceil_mode, self.count_include_pad, self.divide = false, true, true
end

---Rounds the output's size up, so that the last window may hang over the edge.
---@return self
function SpatialAveragePooling:ceil()
  self.ceil_mode = true
  return self
end

---Rounds the output's size down, as it is at first.
---@return self
function SpatialAveragePooling:floor()
  self.ceil_mode = false
  return self
end

---Counts padding in each window's mean, as it is at first.
---@return self
function SpatialAveragePooling:setCountIncludePad()
  self.count_include_pad = true
  return self
end

---Divides each window's sum by the number of real pixels in it.
---@return self
function SpatialAveragePooling:setCountExcludePad()
  self.count_include_pad = false
  return self
end

---Saved layers may lack these fields, so only `false` turns them off.
---@param layer nn.SpatialAveragePooling
---@return integer
local function modeOf(layer)
  local inside = layer.count_include_pad == false
    or layer.mode == "CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING"
  return layer.divide == false and SUM or inside and MEAN_INSIDE or MEAN
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialAveragePooling:updateOutput(input)
  check.tensor("input", input)
  kernels.pool(self.output, nil, input, window.of(self, modeOf(self), self.ceil_mode))
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialAveragePooling:updateGradInput(input, gradOutput)
  local gradInput, mode = self.gradInput, modeOf(self)
  if gradInput then
    kernels.pool_grad(gradInput, input, gradOutput, nil, window.of(self, mode, self.ceil_mode))
  end
  return gradInput
end

---@return string
function SpatialAveragePooling:__tostring__()
  return torch.type(self) .. "(" .. window.text(self) .. ")"
end

return SpatialAveragePooling
