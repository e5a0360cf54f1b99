-- Resizes two neighbouring dimensions, by picking, averaging or interpolating.

local check = require("nn.internal.check")
local dok = require("dok")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---`nn.SpatialReSamplingEx({ owidth =, oheight =, rwidth =, rheight =, mode =, yDim =, xDim = })`
---@class nn.SpatialReSamplingEx : nn.Module
---@field mode "simple"|"average"|"bilinear"
local SpatialReSamplingEx, parent = torch.class("nn.SpatialReSamplingEx", "nn.Module", nn)

---The bands of one dimension. The first two modes work in blocks of a whole number of pixels.
local MODES = { bilinear = resampling.linear }

function MODES.simple(side, count)
  return resampling.picked(side, count, math.max(side // count, 1), -(-count // side))
end

function MODES.average(side, count)
  return count >= side and MODES.simple(side, count)
    or resampling.adaptive(side, count, side // count * count)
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

---@param ... any sizes or factors, as for `nn.SpatialReSampling`; `mode`, which is "simple" by
---default; and the two dimensions, 2 and 3 by default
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
  local mode, axes = MODES[layer.mode], {}
  for i, count in ipairs(wanted) do
    axes[i] = mode(sides[layer.yDim + i - 1], count)
  end
  local rest = 1 -- the dimensions after those two stay as they are, and count as one
  for dim = layer.xDim + 1, #sides do
    rest = rest * sides[dim]
  end
  axes[3] = rest > 1 and resampling.picked(rest, rest, 1, 1) or nil
  return axes, layer.yDim
end)

return SpatialReSamplingEx
