-- Cases for convolution and pooling, forward and backward.

local core = require("gtrun.core")
local plain = require("spec.cases.plain")

local list = {}

local MAX, MEAN, MEAN_INSIDE, SUM = 0, 1, 2, 3

-- A shape has `input` (with or without a batch), and kernel, stride, pad and dilation as pairs.
local function prepare(shape)
  shape.stride, shape.pad = shape.stride or { 1, 1 }, shape.pad or { 0, 0 }
  shape.dilation = shape.dilation or { 1, 1 }
  local rank = #shape.input
  shape.channels, shape.height, shape.width = table.unpack(shape.input, rank - 2)
  shape.output = plain.resized(shape.input, rank - 2, shape.filters or shape.channels)
  local window, words = {}, { table.concat(shape.input, "x") }
  for _, key in ipairs({ "kernel", "stride", "pad", "dilation" }) do
    table.move(shape[key], 1, 2, #window + 1, window)
    words[#words + 1] = key .. " " .. table.concat(shape[key], "x")
  end
  for axis = 1, 2 do
    local side, pad, stride = shape.input[rank - 2 + axis], shape.pad[axis], shape.stride[axis]
    local steps = (side + 2 * pad - shape.dilation[axis] * (shape.kernel[axis] - 1) - 1) / stride
    steps = shape.ceil and math.ceil(steps) or math.floor(steps)
    shape.output[rank - 2 + axis] = shape.ceil and steps * stride >= side + pad and steps
      or steps + 1
  end
  return window, table.concat(words, ", ")
end

-- Calls visit(output element, plane of the output from 0, taps) for each window. A tap is a place
-- in the window from 0 and a pixel of the input from 1; taps.padded also counts the padding.
local function slide(shape, visit)
  local rows, columns = table.unpack(shape.output, #shape.output - 1)
  for pixel = 0, rows * columns - 1 do
    local taps = { padded = 0 }
    for place = 0, shape.kernel[1] * shape.kernel[2] - 1 do
      local row = pixel // columns * shape.stride[1]
        + place // shape.kernel[2] * shape.dilation[1]
      local column = pixel % columns * shape.stride[2] + place % shape.kernel[2] * shape.dilation[2]
      row, column = row - shape.pad[1], column - shape.pad[2]
      if row >= 0 and row < shape.height and column >= 0 and column < shape.width then
        taps[#taps + 1] = { place, row * shape.width + column + 1 }
      end
      if row < shape.height + shape.pad[1] and column < shape.width + shape.pad[2] then
        taps.padded = taps.padded + 1
      end
    end
    for plane = 0, plain.count(shape.output) // (rows * columns) - 1 do
      visit(plane * rows * columns + pixel + 1, plane, taps)
    end
  end
end

local function checkConvolution(c, shape, window)
  local groups, area = shape.groups or 1, shape.kernel[1] * shape.kernel[2]
  local depth, scale = shape.channels // groups, shape.scale or 1
  local size = shape.flat and c.layout == "contiguous" and { shape.filters, depth * area }
    or { shape.filters, depth, table.unpack(shape.kernel) }
  local x, xs = c:input(shape.input)
  local dy, dys = c:input(shape.output)
  local weight, weights = c:input(size)
  local dweight, dweights = c:input(size)
  local bias, biases = c:input({ shape.filters })
  local dbias, dbiases = c:input({ shape.filters })
  local ys, dxs = plain.new(shape.output, 0), plain.new(shape.input, 0)
  if shape.zeroed then
    dweights, dbiases = plain.new(size, 0), plain.new(biases.size, 0)
    dweight:zero()
    dbias:zero()
  end
  slide(shape, function(out, plane, taps)
    local image, filter = plane // shape.filters, plane % shape.filters
    local first = image * shape.channels + filter // (shape.filters // groups) * depth
    for channel = 0, depth - 1 do
      for _, tap in ipairs(taps) do
        local at = (first + channel) * shape.height * shape.width + tap[2]
        local w = (filter * depth + channel) * area + tap[1] + 1
        ys[out] = ys[out] + xs[at] * weights[w]
        dxs[at] = dxs[at] + dys[out] * weights[w]
        dweights[w] = dweights[w] + scale * dys[out] * xs[at]
      end
    end
    ys[out] = ys[out] + (shape.unbiased and 0 or biases[filter + 1])
    ys[out] = shape.rectified and math.max(ys[out], 0) or ys[out]
    dbiases[filter + 1] = dbiases[filter + 1] + (shape.unbiased and 0 or scale * dys[out])
  end)
  if shape.unbiased then
    bias = nil
  end
  local y = core.nn.conv(c:result(shape.output), x, weight, bias, table.unpack(window))
  c:expect(ys, shape.rectified and core.nn.relu(y, y) or y)
  c:expect(dxs, core.nn.conv_grad_input(c:result(shape.input), x, dy, weight, table.unpack(window)))
  core.nn.conv_grad_weight(dweight, x, dy, bias and dbias, scale, table.unpack(window))
  c:expect(dweights, dweight)
  c:expect(dbiases, dbias)
end

-- stylua: ignore
for _, shape in ipairs({
  { input = { 2, 1, 9, 8 }, filters = 8, kernel = { 5, 5 }, pad = { 2, 2 }, rectified = true },
  { input = { 2, 3, 9, 11 }, filters = 8, kernel = { 3, 5 }, stride = { 2, 1 }, pad = { 1, 2 },
    zeroed = true },
  { input = { 3, 7, 6 }, filters = 5, kernel = { 2, 3 }, flat = true, scale = 0.5 },
  { input = { 2, 8, 5, 6 }, filters = 8, kernel = { 3, 3 }, pad = { 1, 1 }, rectified = true,
    zeroed = true },
  { input = { 2, 8, 5, 7 }, filters = 16, kernel = { 1, 1 }, unbiased = true },
  { input = { 2, 8, 7, 6 }, filters = 3, kernel = { 1, 1 }, stride = { 2, 2 }, scale = -2 },
  { input = { 2, 13, 6, 5 }, filters = 7, kernel = { 3, 2 }, stride = { 1, 2 }, pad = { 0, 1 } },
  { input = { 1, 13, 9, 8 }, filters = 1, kernel = { 3, 3 }, pad = { 2, 1 }, dilation = { 2, 3 } },
  { input = { 2, 3, 9, 9 }, filters = 4, kernel = { 2, 2 }, stride = { 3, 3 }, dilation = { 2, 2 },
    unbiased = true },
  { input = { 2, 8, 6, 5 }, filters = 6, kernel = { 3, 3 }, pad = { 1, 0 }, groups = 2 },
  { input = { 2, 3, 6, 5 }, filters = 3, kernel = { 3, 3 }, pad = { 1, 1 }, groups = 3 },
  { input = { 3, 8, 3, 3 }, filters = 5, kernel = { 3, 3 } },
  -- Depthwise: sequences as a column and as a row, and oblong filters.
  { input = { 2, 8, 37, 1 }, filters = 8, kernel = { 5, 1 }, groups = 8 },
  { input = { 2, 12, 1, 30 }, filters = 12, kernel = { 1, 4 }, stride = { 1, 2 }, pad = { 0, 3 },
    groups = 12, zeroed = true },
  { input = { 1, 10, 1, 40 }, filters = 10, kernel = { 1, 31 }, pad = { 0, 15 }, groups = 10 },
  { input = { 2, 8, 7, 9 }, filters = 8, kernel = { 3, 2 }, stride = { 1, 2 }, pad = { 1, 1 },
    groups = 8, rectified = true },
  { input = { 1, 10, 8, 11 }, filters = 10, kernel = { 2, 5 }, stride = { 2, 1 }, pad = { 1, 2 },
    groups = 10, unbiased = true },
  { input = { 1, 8, 3, 13 }, filters = 8, kernel = { 1, 11 }, pad = { 0, 5 }, groups = 8 },
  { input = { 1, 8, 12, 5 }, filters = 8, kernel = { 9, 3 }, stride = { 2, 2 }, pad = { 4, 1 },
    groups = 8, scale = 0.5 },
  { input = { 5, 3, 33, 31 }, filters = 20, kernel = { 3, 2 }, pad = { 1, 1 }, large = true },
}) do
  local window, words = prepare(shape)
  window[#window + 1] = shape.groups or 1
  list[#list + 1] = {
    name = ("convolution of %s, %d filters in %d groups"):format(words, shape.filters, window[9]),
    planned = true,
    large = shape.large,
    run = function(c)
      checkConvolution(c, shape, window)
    end,
  }
end

local function checkPooling(c, shape, window)
  local mode = shape.mode or MAX
  local x, xs = c:input(shape.input, { -9, 1, step = 0.25 })
  local dy, dys = c:input(shape.output)
  local ys, places, dxs = plain.new(dys.size, 0), plain.new(dys.size, 0), plain.new(xs.size, 0)
  slide(shape, function(out, plane, taps)
    local base, best = plane * shape.height * shape.width, taps[1]
    for _, tap in ipairs(taps) do
      best = xs[base + tap[2]] > xs[base + best[2]] and tap or best
    end
    places[out] = best[1]
    local share = 1 / (mode == MEAN and taps.padded or mode == MEAN_INSIDE and #taps or 1)
    for _, tap in ipairs(mode == MAX and { best } or taps) do
      ys[out] = ys[out] + share * xs[base + tap[2]]
      dxs[base + tap[2]] = dxs[base + tap[2]] + share * dys[out]
    end
  end)
  local kind = shape.kernel[1] * shape.kernel[2] > 256 and "Int" or "Byte"
  local y, choice = c:result(ys.size), mode == MAX and c:result(ys.size, { kind = kind }) or nil
  core.nn.pool(y, choice, x, table.unpack(window))
  local dx = core.nn.pool_grad(c:result(xs.size), x, dy, choice, table.unpack(window))
  c:expect(ys, y)
  c:expect(dxs, dx)
  if choice then
    c:expect(places, choice, 0)
  end
end

-- stylua: ignore
for _, shape in ipairs({
  { input = { 2, 8, 6, 8 }, kernel = { 2, 2 }, stride = { 2, 2 } },
  { input = { 2, 3, 9, 8 }, kernel = { 3, 3 }, stride = { 2, 2 }, pad = { 1, 1 } },
  { input = { 13, 8, 7 }, kernel = { 3, 2 }, stride = { 2, 3 }, pad = { 0, 1 }, ceil = true },
  { input = { 2, 1, 9, 9 }, kernel = { 2, 3 }, dilation = { 3, 2 } },
  { input = { 1, 2, 18, 19 }, kernel = { 17, 17 } },
  { input = { 2, 8, 7, 7 }, kernel = { 7, 7 }, mode = MEAN },
  { input = { 2, 3, 8, 6 }, kernel = { 3, 3 }, stride = { 2, 2 }, pad = { 1, 1 }, ceil = true,
    mode = MEAN },
  { input = { 2, 13, 6, 5 }, kernel = { 3, 2 }, pad = { 1, 1 }, mode = MEAN_INSIDE },
  { input = { 1, 7, 6 }, kernel = { 2, 2 }, stride = { 3, 1 }, mode = SUM },
  { input = { 4, 24, 35, 33 }, kernel = { 3, 3 }, stride = { 2, 2 }, pad = { 1, 1 }, large = true },
}) do
  local window, words = prepare(shape)
  window[9], window[10] = shape.mode or MAX, shape.ceil
  list[#list + 1] = {
    name = ("pooling of %s, mode %d"):format(words, window[9]),
    large = shape.large,
    run = function(c)
      checkPooling(c, shape, window)
    end,
  }
end

local ZEROS, MIRROR = 0, 1

-- The place from 0 that a padded place shows, or nil.
local function shown(mode, at, side)
  if at >= 0 and at < side then
    return at
  elseif mode == MIRROR then
    return at < 0 and -at or 2 * (side - 1) - at
  end
  return mode ~= ZEROS and math.max(0, math.min(at, side - 1)) or nil
end

local function checkPadding(c, input, mode, top, bottom, left, right)
  local rank = #input
  local height, width = input[rank - 1], input[rank]
  local rows, columns = height + top + bottom, width + left + right
  local x, xs = c:input(input, { 1, 9, step = 1 })
  local dy, dys =
    c:input(plain.resized(plain.resized(input, rank - 1, rows), rank, columns), { 0, 3, step = 1 })
  local ys, dxs = plain.new(dys.size, 0), plain.new(xs.size, 0)
  for i = 0, plain.count(dys.size) - 1 do
    local row = shown(mode, i // columns % rows - top, height)
    local column = shown(mode, i % columns - left, width)
    if row and column then
      local at = (i // columns // rows * height + row) * width + column + 1
      ys[i + 1], dxs[at] = xs[at], dxs[at] + dys[i + 1]
    end
  end
  c:expect(ys, core.nn.pad(c:result(ys.size), x, mode, top, bottom, left, right), 0)
  c:expect(dxs, core.nn.pad_grad(c:result(xs.size), x, dy, mode, top, bottom, left, right), 0)
end

for mode = 0, 2 do
  for _, shape in ipairs({
    { { 2, 8, 3, 4 }, 2, 2, 3, 1 },
    { { 3, 5, 6 }, -2, 4, 3, -4 },
    { { 2, 2, 1, 5 }, 0, 0, -6, 3 },
  }) do
    local size, margins = table.concat(shape[1], "x"), table.concat(shape, ",", 2)
    list[#list + 1] = {
      name = ("padding of %s by %s, mode %d"):format(size, margins, mode),
      types = mode == ZEROS and "all" or nil,
      run = function(c)
        checkPadding(c, shape[1], mode, table.unpack(shape, 2))
      end,
    }
  end
end

return list
