-- Max pooling: the largest value in each window of an image.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

local classOf = debug.getmetatable

local MAX = 0

---N x C x H x W becomes N x C x oH x oW, where
---
---    oH = floor((H + 2 * padH - kH) / dH) + 1
---
---and likewise for the width. The batch is optional, and padding never wins.
---`nn.SpatialMaxPooling(2, 2)` halves the size.
---@class nn.SpatialMaxPooling : nn.Module
---@field ceil_mode boolean
---@field indices? torch.Tensor each winner's place within its window, from 0
local SpatialMaxPooling, parent = torch.class("nn.SpatialMaxPooling", "nn.Module", nn)

---@param kW integer the window's width
---@param kH integer the window's height
---@param dW? integer the horizontal stride; `kW` by default
---@param dH? integer the vertical stride; `kH` by default
---@param padW? integer padding left and right; 0 by default
---@param padH? integer padding above and below; 0 by default
function SpatialMaxPooling:__init(kW, kH, dW, dH, padW, padH)
  parent.__init(self)
  window.set(self, kW, kH, dW or kW, dH or kH, padW or 0, padH or 0)
  self.ceil_mode = false
  self.indices = torch.LongTensor() -- never nil: subclasses hand it to their own kernels
end

---Rounds the output's size up, so that the last window may hang over the edge.
---@return self
function SpatialMaxPooling:ceil()
  self.ceil_mode = true
  return self
end

---Rounds the output's size down, as it is at first.
---@return self
function SpatialMaxPooling:floor()
  self.ceil_mode = false
  return self
end

---@type table<table, table[]> an input's class -> those of the indices in small and large windows
local INDEX_CLASSES = setmetatable({}, {
  __index = function(known, class)
    local prefix = class.__typename:match("^torch%.Cuda") or "torch."
    local named = torch.getmetatable
    known[class] = { named(prefix .. "ByteTensor"), named(prefix .. "IntTensor") }
    return known[class]
  end,
})

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialMaxPooling:updateOutput(input)
  check.tensor("input", input)
  local class = INDEX_CLASSES[classOf(input)][self.kW * self.kH <= 256 and 1 or 2]
  if classOf(self.indices) ~= class then
    self.indices = class.new()
  end
  kernels.pool(self.output, self.indices, input, window.of(self, MAX, self.ceil_mode))
  local dims = input:dim()
  self.iheight, self.iwidth = input:size(dims - 1), input:size(dims) -- for unpooling
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialMaxPooling:updateGradInput(input, gradOutput)
  local gradInput, indices = self.gradInput, self.indices
  if not indices or indices:dim() == 0 then
    errors.raise("backward was called before forward")
  elseif gradInput then
    kernels.pool_grad(gradInput, input, gradOutput, indices, window.of(self, MAX, self.ceil_mode))
  end
  return gradInput
end

---@param name? string
---@param cache? table
---@return any
function SpatialMaxPooling:type(name, cache)
  if name then
    self.indices = torch.LongTensor()
  end
  return parent.type(self, name, cache)
end

---@return self
function SpatialMaxPooling:clearState()
  self.indices = self.indices and self.indices.new()
  return parent.clearState(self)
end

---@return string
function SpatialMaxPooling:__tostring__()
  return torch.type(self) .. "(" .. window.text(self) .. ")"
end

return SpatialMaxPooling
