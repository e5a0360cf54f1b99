local formulas = require("spec.nn.formulas")
local harness = require("spec.nn.harness")
local support = require("spec.support")

local at, place = formulas.at, formulas.place

local function clamp(index, side)
  return math.max(1, math.min(index, side))
end

formulas.layer(
  "nn.SpatialUpSamplingNearest",
  nn.SpatialUpSamplingNearest(3),
  { 2, 2, 3 },
  { 2, 6, 9 },
  function(x, _, c, i, j)
    return x[c][(i + 2) // 3][(j + 2) // 3]
  end
)

formulas.layer(
  "nn.UpSampling of volumes",
  nn.UpSampling(2),
  { 1, 2, 2, 1, 3 },
  { 1, 2, 4, 2, 6 },
  function(x, _, n, c, t, i, j)
    return x[n][c][(t + 1) // 2][(i + 1) // 2][(j + 1) // 2]
  end
)

-- After x come an index and the output's side, for each dimension.
local function interpolate(x, index, side, ...)
  if not index then
    return x
  end
  local position = 1 + (index - 1) * (#x - 1) / (side - 1)
  local below, above = x[math.floor(position)], x[math.ceil(position)]
  return (1 - position % 1) * interpolate(below, ...) + position % 1 * interpolate(above, ...)
end

formulas.layer(
  "nn.SpatialUpSamplingBilinear",
  nn.SpatialUpSamplingBilinear(2),
  { 2, 2, 3, 2 },
  { 2, 2, 6, 4 },
  function(x, _, n, c, i, j)
    return interpolate(x[n][c], i, 6, j, 4)
  end
)

formulas.layer(
  "nn.UpSampling to a size",
  nn.UpSampling({ odepth = 3, oheight = 2, owidth = 5 }, "linear"),
  { 1, 2, 1, 4, 3 },
  { 1, 2, 3, 2, 5 },
  function(x, _, n, c, t, i, j)
    return interpolate(x[n][c], t, 3, i, 2, j, 5)
  end
)

formulas.layer(
  "nn.SpatialReplicationPadding",
  nn.SpatialReplicationPadding(2, -1, 0, 3),
  { 2, 2, 3 },
  { 2, 5, 4 },
  function(x, _, c, i, j)
    return x[c][clamp(i, 2)][clamp(j - 2, 3)]
  end
)

formulas.layer(
  "nn.VolumetricReplicationPadding",
  nn.VolumetricReplicationPadding(1, 0, -1, 1, 2, 0),
  { 2, 1, 2, 3, 2 },
  { 2, 1, 4, 3, 3 },
  function(x, _, n, c, t, i, j)
    return x[n][c][clamp(t - 2, 2)][clamp(i + 1, 3)][clamp(j - 1, 2)]
  end
)

formulas.layer(
  "nn.PixelShuffle",
  nn.PixelShuffle(2),
  { 2, 8, 2, 3 },
  { 2, 2, 4, 6 },
  function(x, _, n, c, i, j)
    return x[n][4 * c - 3 + 2 * ((i - 1) % 2) + (j - 1) % 2][(i + 1) // 2][(j + 1) // 2]
  end
)

local function region(plane, layer, i, j)
  local function span(index, side, count)
    return { math.floor((index - 1) * side / count) + 1, math.ceil(index * side / count) }
  end
  return torch.DoubleTensor(plane)[{ span(i, #plane, layer.H), span(j, #plane[1], layer.W) }]
end

formulas.layer(
  "nn.SpatialAdaptiveAveragePooling",
  nn.SpatialAdaptiveAveragePooling(3, 4),
  { 2, 3, 5 },
  { 2, 4, 3 },
  function(x, layer, c, i, j)
    return region(x[c], layer, i, j):mean()
  end
)

formulas.layer(
  "nn.SpatialAdaptiveMaxPooling",
  nn.SpatialAdaptiveMaxPooling(3, 2),
  { 2, 2, 5, 5 },
  { 2, 2, 2, 3 },
  function(x, layer, n, c, i, j)
    return region(x[n][c], layer, i, j):max()
  end
)

formulas.layer(
  "nn.SpatialDilatedMaxPooling",
  nn.SpatialDilatedMaxPooling(2, 2, 1, 2, 1, 0, 3, 2),
  { 2, 5, 4 },
  { 2, 2, 3 },
  function(x, layer, c, i, j)
    return harness
      .tabulate({ 2, 2 }, function(u, v)
        return at(x[c], place(layer, "H", i, u), place(layer, "W", j, v)) or -math.huge
      end)
      :max()
  end
)

local function fixed(layer, samples)
  layer.randomSamples = torch.Tensor({ samples })
  return layer:fixPoolingRegions()
end

local function fraction(index, side, count, taps, u)
  local step = (side - taps) / (count - 1)
  local start = index == count and side - taps or (index - 1 + u) * step // 1 - u * step // 1
  return { start + 1, start + taps }
end

formulas.layer(
  "nn.SpatialFractionalMaxPooling by a ratio",
  fixed(nn.SpatialFractionalMaxPooling(2, 3, 0.5, 0.6), { { 0.125, 0.75 }, { 0.5, 0 } }),
  { 2, 8, 7 },
  { 2, 4, 3 },
  function(x, layer, c, i, j)
    local u = layer.randomSamples[1][c]
    return torch
      .DoubleTensor(x[c])[{ fraction(i, 8, 4, 3, u[2]), fraction(j, 7, 3, 2, u[1]) }]
      :max()
  end
)

formulas.layer(
  "nn.VolumetricFractionalMaxPooling",
  fixed(nn.VolumetricFractionalMaxPooling(2, 2, 3, 3, 2, 2), { { 0.75, 0.25, 0 } }),
  { 1, 4, 3, 7 },
  { 1, 2, 2, 3 },
  function(x, _, c, i, j, t)
    local spans =
      { fraction(i, 4, 2, 3, 0), fraction(j, 3, 2, 2, 0.25), fraction(t, 7, 3, 2, 0.75) }
    return torch.DoubleTensor(x[c])[spans]:max()
  end
)

it("fractional pooling draws new windows unless they are fixed", function()
  local layer, input = nn.SpatialFractionalMaxPooling(2, 2, 9, 9), harness.values(8, 15, 15)
  torch.manualSeed(1)
  local first = layer:forward(input):clone()
  local second = layer:forward(input):clone()
  assert.is_false(first:equal(second))
  assert.all_close(second:view(-1), input:view(-1):index(1, layer.indices:view(-1)))
  assert.is_true(layer:fixPoolingRegions():forward(input):equal(second))
end)

for name, case in pairs({
  Spatial = { window = { 3, 2, 3, 2, 1, 0 }, size = { 2, 2, 5, 7 } },
  Volumetric = { window = { 2, 3, 2, 2, 3, 2, 1, 1, 0 }, size = { 2, 4, 5, 5 } },
}) do
  describe("nn." .. name .. "MaxUnpooling", function()
    for _, target in ipairs(support.targets()) do
      it("is the pooling's backward, and the other way round, on " .. target.name, function()
        local pooling = nn[name .. "MaxPooling"](table.unpack(case.window)):ceil()
        local layer = nn[name .. "MaxUnpooling"](pooling):type(target.type)
        local original = target.tensor(harness.values(table.unpack(case.size)))
        local pooled = pooling:forward(original)
        local input = target.tensor(harness.values(pooled:size()))
        assert.all_close(pooling:backward(original, input), layer:forward(input))
        assert.all_close(pooled, layer:backward(input, original))
      end)
    end
  end)
end

describe("nnx's resampling", function()
  local x = torch.range(1, 10):view(1, 2, 5)
  local function resampled(settings, input)
    return nn.SpatialReSamplingEx(settings):forward(input or x)
  end

  harness.layer("nn.SpatialReSampling", {
    layer = nn.SpatialReSampling({ rwidth = 0.6, oheight = 3 }),
    input = x,
    reference = function(input)
      return harness.tabulate({ 1, 3, 3 }, function(_, i, j)
        return (input[1][1][2 * j - 1] * (3 - i) + input[1][2][2 * j - 1] * (i - 1)) / 2
      end)
    end,
  })

  it("picks, averages or interpolates", function()
    assert.all_close({ { { 1, 3 } } }, resampled({ owidth = 2, oheight = 1 }))
    assert.all_close({ { { 4, 6 } } }, resampled({ owidth = 2, oheight = 1, mode = "average" }))
    local corners = resampled({ rwidth = 0.3, rheight = 1, mode = "bilinear" })
    assert.all_close({ { { 1, 5 }, { 6, 10 } } }, corners)
    for _, mode in ipairs({ "simple", "average" }) do
      local wide = resampled({ owidth = 7, oheight = 2, mode = mode })
      assert.all_close({ 1, 1, 2, 2, 3, 3, 4 }, wide[1][1])
    end
  end)

  it("takes other dimensions, and has the right gradient", function()
    local last = x:permute(2, 3, 1):repeatTensor(1, 1, 2)
    for _, mode in ipairs({ "simple", "average", "bilinear" }) do
      local settings = { owidth = 2, oheight = 1, mode = mode }
      local expected = resampled(settings)[1]
      settings.yDim, settings.xDim = 1, 2
      assert.all_close(expected, resampled(settings, last):select(3, 2))
      assert.is_true(
        nn.Jacobian.testJacobian(nn.SpatialReSamplingEx(settings), last:clone()) < 1e-6
      )
    end
  end)

  it("names a bad setting", function()
    assert.error_matches(function()
      nn.SpatialReSampling({ owidth = 2 })
    end, "oheight or rheight")
    assert.error_matches(function()
      resampled({ owidth = 2, oheight = 2, mode = "cubic" })
    end, "got cubic")
    assert.error_matches(function()
      resampled({ owidth = 2, oheight = 2 }, torch.ones(2, 2))
    end, "at least 3 dimensions")
  end)
end)
