local formulas = require("spec.nn.formulas")
local harness = require("spec.nn.harness")
require("cudnn").benchmark = false

local at, place, sum = formulas.at, formulas.place, formulas.sum

local function under(volume, layer, t, i, j, s, u, v)
  return at(volume, place(layer, "T", t, s), place(layer, "H", i, u), place(layer, "W", j, v))
end

local function convolved(x, layer, k, t, i, j)
  return layer.bias[k]
    + sum({ #x, layer.kT, layer.kH, layer.kW }, function(c, s, u, v)
      return layer.weight[{ k, c, s, u, v }] * (under(x[c], layer, t, i, j, s, u, v) or 0)
    end)
end

formulas.layer(
  "cudnn.VolumetricConvolution",
  cudnn.VolumetricConvolution(2, 3, 3, 2, 1, 2, 1, 1, 1),
  { 2, 2, 4, 2, 3 },
  { 2, 3, 2, 4, 4 },
  function(x, layer, n, ...)
    return convolved(x[n], layer, ...)
  end
)

formulas.layer(
  "nn.VolumetricDilatedConvolution",
  nn.VolumetricDilatedConvolution(2, 2, 2, 2, 2, 1, 1, 2, 1, 0, nil, 3, 2, 1),
  { 2, 4, 2, 4 },
  { 2, 3, 1, 2 },
  convolved
)

formulas.layer(
  "nn.VolumetricFullConvolution",
  nn.VolumetricFullConvolution(2, 3, 3, 2, 1, 2, 2, 1, 1, 0, 0, 1, 1),
  { 2, 2, 2, 2, 2 },
  { 2, 3, 4, 2, 5 },
  function(x, layer, n, k, t, i, j)
    local weight = layer.weight:totable()
    return layer.bias[k]
      + sum({ 2, 2, 2, 2 }, function(c, s, u, v)
        return x[n][c][s][u][v] * (at(weight[c][k], t + 3 - 2 * s, i - u + 1, j + 2 - 2 * v) or 0)
      end)
  end
)

it("nn.VolumetricFullConvolution takes its output's size from a second input", function()
  local layer, input =
    nn.VolumetricFullConvolution(1, 1, 1, 1, 1, 2, 2, 2), harness.values(1, 2, 2, 2)
  local adjusted, like, gradOutput = layer:clone(), torch.ones(4, 3, 3), harness.values(1, 4, 3, 3)
  adjusted.adjT = 1
  local output, gradInput = adjusted(input, gradOutput)
  harness.allClose({ output, { gradInput, like * 0 } }, { layer({ input, like }, gradOutput) })
end)

local function window(x, layer, c, t, i, j, outside)
  return harness.tabulate({ layer.kT, layer.kH, layer.kW }, function(...)
    return under(x[c], layer, t, i, j, ...) or outside
  end)
end

formulas.layer(
  "nn.VolumetricMaxPooling, rounding up",
  nn.VolumetricMaxPooling(2, 3, 2):ceil(),
  { 2, 2, 3, 3, 4 },
  { 2, 2, 2, 2, 2 },
  function(x, layer, n, c, t, i, j)
    return window(x[n], layer, c, t, i, j, -math.huge):max()
  end
)

formulas.layer(
  "nn.VolumetricDilatedMaxPooling",
  nn.VolumetricDilatedMaxPooling(2, 2, 2, 1, 1, 1, 1, 0, 0, 2, 3, 1),
  { 2, 4, 3, 5 },
  { 2, 4, 2, 2 },
  function(x, layer, c, t, i, j)
    return window(x, layer, c, t, i, j, -math.huge):max()
  end
)

formulas.layer(
  "nn.VolumetricAveragePooling",
  nn.VolumetricAveragePooling(3, 2, 2, 2, 1, 2, 1),
  { 2, 4, 4, 3 },
  { 2, 2, 2, 2 },
  function(x, layer, c, t, i, j)
    return window(x, layer, c, t, i, j, 0):mean()
  end
)

local function exponentials(x, t, i, j)
  return sum({ #x }, function(c)
    return math.exp(x[c][t][i][j])
  end)
end

formulas.layer(
  "cudnn.VolumetricSoftMax",
  cudnn.VolumetricSoftMax(),
  { 3, 2, 2, 2 },
  { 3, 2, 2, 2 },
  function(x, _, c, ...)
    return math.exp(at(x, c, ...)) / exponentials(x, ...)
  end
)

formulas.layer(
  "cudnn.VolumetricLogSoftMax",
  cudnn.VolumetricLogSoftMax(),
  { 2, 3, 2, 1, 2 },
  { 2, 3, 2, 1, 2 },
  function(x, _, n, c, ...)
    return at(x, n, c, ...) - math.log(exponentials(x[n], ...))
  end
)

formulas.layer(
  "nn.VolumetricBatchNormalization",
  nn.VolumetricBatchNormalization(2),
  { 2, 2, 2, 2, 3 },
  { 2, 2, 2, 2, 3 },
  function(x, layer, n, c, ...)
    local all = torch.DoubleTensor(x):select(2, c):clone():view(-1)
    local deviation = math.sqrt(all:var(1, true)[1] + layer.eps)
    return (at(x, n, c, ...) - all:mean()) / deviation * layer.weight[c] + layer.bias[c]
  end
)
