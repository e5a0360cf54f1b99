-- Layers in which each output is a weighted sum of a few inputs, one dimension after another:
-- upsampling, replication padding and adaptive averaging.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")

local resampling = {}

---@class nn.Taps where the outputs along one dimension come from; on the host
---@field sources torch.Tensor longs from 1: outputs x taps, or a vector if each is a plain copy
---@field weights? torch.Tensor outputs x taps

---@param count integer
---@return torch.Tensor longs from 0
local function counting(count)
  return torch.LongTensor():range(0, count - 1)
end

---@param side integer
---@param factor integer
---@return nn.Taps
function resampling.nearest(side, factor)
  return { sources = counting(side * factor):div(factor):add(1) }
end

---The first and last outputs lie on the first and last inputs.
---@param side integer
---@param count integer
---@return nn.Taps
function resampling.linear(side, count)
  local place = counting(count):mul(side - 1):double():div(math.max(count - 1, 1))
  local before, part = torch.floor(place), torch.frac(place)
  return {
    sources = before:cat(place:ceil(), 2):long():add(1),
    weights = (1 - part):cat(part, 2),
  }
end

---@param side integer
---@param before integer a negative one crops
---@param after integer
---@return nn.Taps
function resampling.replicated(side, before, after)
  if side + before + after < 1 then
    errors.raise("padding of %d and %d leaves nothing of a side of %d", before, after, side)
  end
  return { sources = counting(side + before + after):add(1 - before):clamp(1, side) }
end

---Windows that cover the side evenly. The shorter ones repeat their last place, with no weight.
---@param side integer
---@param count integer
---@return nn.Taps
function resampling.adaptive(side, count)
  local first = counting(count):mul(side):div(count):add(1):view(count, 1)
  local last = counting(count):add(1):mul(side):add(count - 1):div(count):view(count, 1)
  local lengths = last - first + 1
  local taps = lengths:max()
  local sources = first:expand(count, taps) + counting(taps):view(1, taps):expand(count, taps)
  local weights = sources:le(last:expand(count, taps)):double()
  return {
    sources = sources:cmin(last:expand(count, taps)),
    weights = weights:cdiv(lengths:double():expand(count, taps)),
  }
end

---@param size integer[]
---@param dim integer
---@return integer before the count of elements in the dimensions before dim
local function leading(size, dim)
  local count = 1
  for d = 1, dim - 1 do
    count = count * size[d]
  end
  return count
end

---@param layer table
---@param axis integer
---@param taps table
---@param terms torch.Tensor
---@return torch.Tensor weights expanded to the terms
local function weightsFor(layer, axis, taps, terms)
  local weights = grid.constant(layer, "weights" .. axis, assert(taps.weights), terms)
  return weights:view(1, terms:size(2), terms:size(3), 1):expandAs(terms)
end

---@param layer table
---@param axis integer
---@param taps table
---@param like torch.Tensor
---@return torch.Tensor sources as a vector beside `like`
local function sourcesFor(layer, axis, taps, like)
  local longs = grid.classBeside(like, "Long")
  return grid.constant(layer, "sources" .. axis, taps.sources, like, longs):view(-1)
end

---Gives a class its forward and backward.
---@param class table
---@param plan fun(layer: any, input: any): nn.Taps[] checks the input; for its last dimensions
function resampling.define(class, plan)
  grid.keepsScratch(class, nn.Module)

  function class:updateOutput(input)
    local axes = plan(self, input)
    local size, weighted = input:size():totable(), axes[1].weights
    local x = (weighted and grid.wide or grid.dense)(self, "input", input)
    for i = #axes, 1, -1 do
      local taps, dim = axes[i], #size - #axes + i
      local before, count = leading(size, dim), taps.sources:size(1)
      local result = i == 1 and x:type() == input:type() and self.output or grid.scratch(self, i, x)
      local terms = weighted and grid.scratch(self, "terms", x) or result
      terms:index(x:view(before, size[dim], -1), 2, sourcesFor(self, i, taps, x))
      if weighted then
        terms = terms:view(before, count, taps.sources:size(2), -1)
        result:sum(terms:cmul(weightsFor(self, i, taps, terms)), 3)
      end
      x, size[dim] = result, count
    end
    return x == self.output and x:resize(torch.LongStorage(size))
      or grid.store(self.output, x, size)
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local axes = plan(self, input)
    local size, skipped = input:size():totable(), input:dim() - #axes
    for i = 1, #axes do
      size[skipped + i] = axes[i].sources:size(1)
    end
    grid.checkGradient(gradOutput, input, size)
    local dy = grid.wide(self, "gradOutput", gradOutput)
    for i = 1, #axes do
      local taps, dim = axes[i], skipped + i
      local before = leading(size, dim)
      local terms = dy:view(before, size[dim], 1, -1)
      local after = terms:size(4)
      if taps.weights then
        terms = terms:expand(before, size[dim], taps.sources:size(2), after)
        terms = grid.scratch(self, "terms", dy):cmul(terms, weightsFor(self, i, taps, terms))
      end
      size[dim] = input:size(dim)
      local direct = i == #axes and dy:type() == input:type()
      dy = grid.resize(direct and self.gradInput or grid.scratch(self, -i, dy), dy, size):zero()
      dy:view(before, -1, after)
        :indexAdd(2, sourcesFor(self, i, taps, dy), terms:view(before, -1, after))
    end
    return dy == self.gradInput and dy or grid.store(self.gradInput, dy)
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
---@return nn.Taps[]
function resampling.enlarged(layer, size, count, linear)
  local axes, factor, names = {}, layer.scale_factor, { "odepth", "oheight", "owidth" }
  for i = 1, count do
    local side, name = size[#size - count + i], names[3 - count + i]
    axes[i] = linear
        and resampling.linear(side, check.size(name, factor and side * factor or layer[name]))
      or resampling.nearest(side, factor)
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
