-- nnx's resizing of two neighbouring dimensions, by picking, averaging or interpolating.

local check = require("nn.internal.check")
local dok = require("dok")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---@class nn.SpatialReSamplingEx : nn.Module
---@field mode "simple"|"average"|"bilinear"
local SpatialReSamplingEx, parent = torch.class("nn.SpatialReSamplingEx", "nn.Module", nn)

---The taps of one dimension. The first two modes work in blocks of a whole number of pixels.
local MODES = { bilinear = resampling.linear }

function MODES.simple(side, count)
  local places = torch.LongTensor():range(0, count - 1)
  return {
    sources = (count >= side and places:div(-(-count // side)) or places:mul(side // count)):add(
      1
    ),
  }
end

function MODES.average(side, count)
  if count >= side then
    return {
      sources = MODES.simple(side, count).sources:view(count, 1),
      weights = torch.DoubleTensor(count, 1):fill(1),
    }
  end
  return resampling.adaptive(side // count * count, count)
end

local SETTINGS = {
  { arg = "rwidth" },
  { arg = "rheight" },
  { arg = "owidth" },
  { arg = "oheight" },
  { arg = "mode", default = "simple" },
  { arg = "yDim", default = 2 },
  { arg = "xDim", default = 3 },
}

---@param ... any SETTINGS, in order or by name
function SpatialReSamplingEx:__init(...)
  parent.__init(self)
  local values = dok.unpack({ ... }, torch.type(self), nil, table.unpack(SETTINGS))
  for _, setting in ipairs(SETTINGS) do
    self[setting.arg] = values[setting.arg]
  end
  if not ((self.owidth or self.rwidth) and (self.oheight or self.rheight)) then
    errors.raise("expected owidth or rwidth, and oheight or rheight")
  elseif not MODES[self.mode] then
    errors.raise("expected simple, average or bilinear as the mode, got %s", tostring(self.mode))
  elseif self.xDim ~= check.size("yDim", self.yDim) + 1 then
    errors.raise("expected xDim to follow yDim, got %s and %s", tostring(self.xDim), self.yDim)
  end
end

resampling.define(SpatialReSamplingEx, function(layer, input)
  check.tensor("input", input)
  if input:dim() < layer.xDim or input:type() ~= layer.output:type() then
    local class, got = layer.output:type(), errors.describe(input)
    errors.raise("expected a %s of at least %d dimensions, got %s", class, layer.xDim, got)
  end
  local sides = input:size():totable()
  local wanted = {
    check.size("oheight", layer.oheight or layer.rheight * sides[layer.yDim] + 0.5),
    check.size("owidth", layer.owidth or layer.rwidth * sides[layer.xDim] + 0.5),
  }
  local axes = {}
  for dim = layer.yDim, #sides do
    axes[#axes + 1] = MODES[layer.mode](sides[dim], wanted[#axes + 1] or sides[dim])
  end
  return axes
end)

return SpatialReSamplingEx
