-- Layers in which each output is a weighted sum of a few inputs, along up to three dimensions:
-- upsampling, replication padding and adaptive averaging.

local bands = require("nn.internal.bands")
local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn = require("nn")

local resampling = {}

---Output i, counting from 0, copies the input that is nearest to (i - before) * step / repeats.
---@param side integer
---@param count integer
---@param step integer
---@param repeats integer
---@param before? integer
---@return nn.Bands
function resampling.picked(side, count, step, repeats, before)
  before = before or 0
  return bands.axis(("picked %d %d %d"):format(step, repeats, before), side, count, function(i)
    return math.min(math.max((i - before) * step // repeats, 0), side - 1), 1
  end)
end

---The first and last outputs lie on the first and last inputs.
---@param side integer
---@param count integer
---@return nn.Bands
function resampling.linear(side, count)
  return bands.axis("linear", side, count, function(i)
    local gaps = math.max(count - 1, 1)
    local before, part = i * (side - 1) // gaps, i * (side - 1) % gaps / gaps
    return before, part > 0 and 2 or 1, { 1 - part, part }
  end)
end

---@param side integer
---@param before integer a negative one crops
---@param after integer
---@return nn.Bands
function resampling.replicated(side, before, after)
  if side + before + after < 1 then
    errors.raise("padding of %d and %d leaves nothing of a side of %d", before, after, side)
  end
  return resampling.picked(side, side + before + after, 1, 1, before)
end

---Windows that cover the side evenly.
---@param side integer
---@param count integer
---@param covered? integer only this many inputs, if not all
---@return nn.Bands
function resampling.adaptive(side, count, covered)
  covered = covered or side
  return bands.axis(("adaptive %d"):format(covered), side, count, function(i)
    local first = i * covered // count
    return first, ((i + 1) * covered + count - 1) // count - first
  end)
end

---Gives a class its forward and backward.
---@param class table
---@param plan fun(layer: any, input: any): nn.Bands[], integer? checks the input; gives the axes, and
---the dimension of the first unless they are the last ones
function resampling.define(class, plan)
  grid.keepsScratch(class, nn.Module)

  function class:updateOutput(input)
    local axes, dim = plan(self, input)
    local windows = bands.bring(self, "forward", axes, input)
    local output = grid.resize(self.output, input, bands.outputSize(input, axes, dim))
    kernels.resample(
      output,
      input,
      windows.bands,
      windows.weights,
      bands.sides(windows, input, dim or input:dim() - #axes + 1)
    )
    return output
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local axes, dim = plan(self, input)
    grid.checkGradient(gradOutput, input, bands.outputSize(input, axes, dim))
    local windows = bands.bring(self, "backward", axes, input)
    grid.resize(self.gradInput, input, grid.size(input))
    kernels.resample(
      self.gradInput,
      gradOutput,
      windows.bands,
      windows.weights,
      bands.sides(windows, input, dim or input:dim() - #axes + 1)
    )
    return self.gradInput
  end
end

---Sets an upsampling layer's `scale_factor`, or its `owidth`, `oheight` and perhaps `odepth`.
---@param layer nn.Module
---@param scale integer|table
function resampling.setScale(layer, scale)
  if type(scale) == "table" then
    layer.owidth = check.size("owidth", scale.owidth)
    layer.oheight = check.size("oheight", scale.oheight)
    layer.odepth = scale.odepth and check.size("odepth", scale.odepth)
  elseif check.size("the scale", scale) ~= scale then
    errors.raise("expected a whole number as the scale, got %s", scale)
  else
    layer.scale_factor = check.size("the scale", scale)
  end
end

---@param layer nn.Module
---@param size integer[] of the input
---@param count integer of the dimensions to enlarge
---@param linear boolean
---@return nn.Bands[]
function resampling.enlarged(layer, size, count, linear)
  local axes, factor, names = {}, layer.scale_factor, { "odepth", "oheight", "owidth" }
  for i = 1, count do
    local side, name = size[#size - count + i], names[3 - count + i]
    axes[i] = linear
        and resampling.linear(side, check.size(name, factor and side * factor or layer[name]))
      or resampling.picked(side, side * factor, 1, factor)
  end
  return axes
end

---@param layer nn.Module
---@return string
function resampling.scaleText(layer)
  if layer.scale_factor then
    return ("%d"):format(layer.scale_factor)
  end
  local depth = layer.odepth and ("%d, "):format(layer.odepth) or ""
  return ("%s%d, %d"):format(depth, layer.oheight, layer.owidth)
end

return resampling
