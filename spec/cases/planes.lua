-- Cases for resampling, maxima over windows, group normalisation and 3-D convolution.

local gt = require("gt")
local kernels = require("gtrun.base.kernels")
local nn = require("nn")
local plain = require("spec.cases.plain")

local list = {}

-- Each case runs on row-major planes, and on planes that the door holds channels-last.
local function declare(name, size, run, large)
  for _, held in ipairs({ "row-major", "channels-last" }) do
    list[#list + 1] = {
      name = ("%s of %s, %s"):format(name, table.concat(size, "x"), held),
      large = large or held == "channels-last",
      run = function(c)
        run(c, size, function(shape, domain)
          local x, array = c:input(shape, domain)
          if held == "channels-last" then -- padding by nothing copies it to that form
            local images, copy = x:contiguous():view(shape[1], shape[2], 1, -1), x.new(x:size())
            kernels.pad(copy:view(images:size()), images, 0, 0, 0, 0, 0)
            x = copy
          end
          return x, array
        end)
      end,
    }
  end
end

-- Calls visit(output element, taps) with the elements and weights that `along(i, side, count)`
-- gives for each of the dimensions after the second, all from 0.
local function eachWindow(size, result, along, visit)
  for out = 1, plain.count(result) do
    local plane = (out - 1) // plain.count(result, 3)
    local taps = { { plane, 1 } }
    for d = 3, #size do
      local wider, i = {}, (out - 1) // plain.count(result, d + 1) % result[d]
      for _, tap in ipairs(taps) do
        for _, part in ipairs(along(i, size[d], result[d])) do
          wider[#wider + 1] = { tap[1] * size[d] + part[1], tap[2] * part[2] }
        end
      end
      taps = wider
    end
    visit(out, taps)
  end
end

local function adaptive(i, side, count)
  local parts, first, last = {}, math.floor(i * side / count), math.ceil((i + 1) * side / count) - 1
  for place = first, last do
    parts[#parts + 1] = { place, 1 / (last - first + 1) }
  end
  return parts
end

local function linear(i, side, count)
  local place = i * (side - 1) / (count - 1)
  return { { math.floor(place), 1 - place % 1 }, { math.ceil(place), place % 1 } }
end

local function declareSums(name, size, result, along, class, ...)
  local arguments = { ... }
  declare(name, size, function(c, _, input)
    local layer = class(table.unpack(arguments)):type(c.target.type)
    local x, xs = input(size)
    local dy, dys = input(result)
    local ys, dxs = plain.new(result, 0), plain.new(size, 0)
    eachWindow(size, result, along, function(out, taps)
      for _, tap in ipairs(taps) do
        ys[out] = ys[out] + xs[tap[1] + 1] * tap[2]
        dxs[tap[1] + 1] = dxs[tap[1] + 1] + dys[out] * tap[2]
      end
    end)
    c:expect(ys, layer:forward(x))
    c:expect(dxs, layer:backward(x, dy))
  end, plain.count(size) > 500)
end

declareSums(
  "bilinear",
  { 2, 8, 3, 4 },
  { 2, 8, 5, 3 },
  linear,
  nn.SpatialUpSamplingBilinear,
  { oheight = 5, owidth = 3 }
)
declareSums("trilinear", { 1, 6, 2, 3, 2 }, { 1, 6, 4, 6, 4 }, linear, nn.UpSampling, 2, "linear")

-- One, 8, 32 and 256 threads of a GPU share these windows.
for _, shape in ipairs({
  { { 2, 4, 5, 7 }, 3 },
  { { 1, 3, 13, 13 }, 2 },
  { { 1, 8, 12, 13 }, 1 },
  { { 1, 2, 33, 35 }, 1 },
}) do
  local size, side = table.unpack(shape)
  local result = { size[1], size[2], side, side }
  declareSums(
    "adaptive averages",
    size,
    result,
    adaptive,
    nn.SpatialAdaptiveAveragePooling,
    side,
    side
  )
  declare("adaptive maxima", size, function(c, _, input)
    local layer = nn.SpatialAdaptiveMaxPooling(side, side):type(c.target.type)
    local x, xs = input(size, { -2, 2, step = 0.25, special = c.turn % 2 == 0 })
    local dy, dys = input(result)
    local ys, winners, dxs = { size = result }, { size = result }, plain.new(size, 0)
    eachWindow(size, result, adaptive, function(out, taps)
      local best = taps[1][1] + 1
      for _, tap in ipairs(taps) do
        local value = xs[tap[1] + 1]
        best = xs[best] == xs[best] and (value > xs[best] or value ~= value) and tap[1] + 1 or best
      end
      ys[out], winners[out], dxs[best] = xs[best], best, dxs[best] + dys[out]
    end)
    layer:forward(x)
    c:expect(dxs, layer:backward(x, dy))
    c:expect(ys, layer.output, 0)
    c:expect(winners, layer.indices, 0)
  end, plain.count(size) > 500)
end

-- Each plane has windows of its own. One thread of a GPU takes the first, and 8 share the second.
for _, shape in ipairs({ { { 2, 8, 9, 7 }, 2, 5 }, { { 1, 3, 15, 14 }, 6, 2 } }) do
  local size, taps, side = table.unpack(shape)
  local result = { size[1], size[2], side, side }
  declare("fractional maxima", size, function(c, _, input)
    local layer = nn.SpatialFractionalMaxPooling(taps, taps, side, side):fixPoolingRegions()
    local samples, us = c:input({ size[1], size[2], 2 }, { 0, 0.875, step = 0.125 })
    layer:type(c.target.type).randomSamples = samples:contiguous()
    local function start(i, length, u)
      local step = (length - taps) / (side - 1)
      return i == side - 1 and length - taps or math.floor((i + u) * step) - math.floor(u * step)
    end
    local x, xs = input(size, { -2, 2, step = 0.25 })
    local dy, dys = input(result)
    local ys, winners, dxs = { size = result }, { size = result }, plain.new(size, 0)
    for out = 1, plain.count(result) do
      local plane = (out - 1) // (side * side)
      local top = start((out - 1) // side % side, size[3], us[2 * plane + 2])
      local best = (plane * size[3] + top) * size[4]
        + start((out - 1) % side, size[4], us[2 * plane + 1])
        + 1
      local corner = best
      for tap = 1, taps * taps - 1 do
        local at = corner + tap // taps * size[4] + tap % taps
        best = xs[at] > xs[best] and at or best
      end
      ys[out], winners[out], dxs[best] = xs[best], best, dxs[best] + dys[out]
    end
    c:expect(ys, layer:forward(x), 0)
    c:expect(winners, layer.indices, 0)
    c:expect(dxs, layer:backward(x, dy))
  end)
end

local function checkGroupNorm(c, size, input)
  local groups, channels, pixels = 2, size[2], plain.count(size, 3)
  local layer, count =
    gt.nn.GroupNorm(groups, channels):type(c.target.type), channels // groups * pixels
  local x, xs = input(size, { 3, 7 })
  local dy, dys = input(size)
  local weights, biases, dweights, dbiases
  layer.weight, weights = c:input({ channels })
  layer.bias, biases = c:input({ channels })
  layer.gradWeight, dweights = c:input({ channels })
  layer.gradBias, dbiases = c:input({ channels })
  local ys, dxs = { size = size }, { size = size }
  for first = 0, #xs - 1, count do
    local function average(f)
      local sum = 0
      for i = first + 1, first + count do
        sum = sum + f(i, (i - 1) // pixels % channels + 1)
      end
      return sum / count
    end
    local mean = average(function(i)
      return xs[i]
    end)
    local factor = (layer.eps + average(function(i)
      return (xs[i] - mean) ^ 2
    end)) ^ -0.5
    local drift = average(function(i, k)
      return dys[i] * weights[k]
    end)
    local stretch = average(function(i, k)
      return dys[i] * weights[k] * (xs[i] - mean) * factor
    end)
    for i = first + 1, first + count do
      local standard, k = (xs[i] - mean) * factor, (i - 1) // pixels % channels + 1
      ys[i] = standard * weights[k] + biases[k]
      dxs[i] = (dys[i] * weights[k] - drift - standard * stretch) * factor
      dweights[k], dbiases[k] = dweights[k] + 0.5 * dys[i] * standard, dbiases[k] + 0.5 * dys[i]
    end
  end
  c:expect(ys, layer:forward(x))
  c:expect(dxs, layer:backward(x, dy, 0.5))
  c:expect(dweights, layer.gradWeight)
  c:expect(dbiases, layer.gradBias)
end

declare("group normalisation", { 3, 6, 5 }, checkGroupNorm)
declare("group normalisation", { 2, 24, 4, 10 }, checkGroupNorm, true)
declare("group normalisation", { 1, 4, 37, 31 }, checkGroupNorm, true)

-- Strides, paddings and dilations, each for T, H and W.
local function declareVolumes(size, filters, settings)
  local result = { size[1], filters[1] }
  for i = 1, 3 do
    local span = settings[6 + i] * (filters[2 + i] - 1) + 1
    result[2 + i] = (size[2 + i] + 2 * settings[3 + i] - span) // settings[i] + 1
  end
  declare("3-D convolution", size, function(c, _, input)
    local x, xs = input(size)
    local dy, dys = input(result)
    local weight, weights = c:input(filters)
    local dweight, dweights = c:input(filters)
    local bias, biases = c:input({ filters[1] })
    local ys, dxs, scale, taps =
      { size = result }, plain.new(size, 0), 1 + c.turn % 2, plain.count(filters, 2)
    for out = 0, #dys - 1 do
      local filter = out // plain.count(result, 3) % filters[1]
      ys[out + 1] = biases[filter + 1]
      for tap = 0, taps - 1 do
        local at, inside =
          out // plain.count(result, 2) * size[2] + tap // plain.count(filters, 3), true
        for d = 3, 5 do
          local place = out // plain.count(result, d + 1) % result[d] * settings[d - 2]
            - settings[d + 1]
            + tap // plain.count(filters, d + 1) % filters[d] * settings[d + 4]
          at, inside = at * size[d] + place, inside and place >= 0 and place < size[d]
        end
        local w = filter * taps + tap + 1
        if inside then
          ys[out + 1] = ys[out + 1] + xs[at + 1] * weights[w]
          dxs[at + 1] = dxs[at + 1] + dys[out + 1] * weights[w]
          dweights[w] = dweights[w] + scale * dys[out + 1] * xs[at + 1]
        end
      end
    end
    local y, dx = c:result(result), c:result(size)
    kernels.volume_conv(y, x, weight, bias, table.unpack(settings))
    kernels.volume_conv_grad_input(dx, dy, weight, table.unpack(settings))
    kernels.volume_conv_grad_weight(dweight, x, dy, nil, scale, table.unpack(settings))
    c:expect(ys, y)
    c:expect(dxs, dx)
    c:expect(dweights, dweight)
  end, true)
end

declareVolumes({ 2, 3, 4, 3, 5 }, { 2, 3, 2, 3, 2 }, { 2, 1, 2, 1, 1, 0, 1, 1, 2 })
declareVolumes({ 1, 8, 4, 4, 2 }, { 8, 8, 2, 2, 1 }, { 1, 2, 1, 1, 0, 1, 2, 1, 1 })

return list
