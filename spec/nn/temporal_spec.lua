local formulas = require("spec.nn.formulas")
require("cudnn").benchmark = false

local at, sum = formulas.at, formulas.sum

formulas.layer(
  "nn.TemporalConvolution",
  nn.TemporalConvolution(3, 2, 2, 2),
  { 5, 3 },
  { 2, 2 },
  function(x, layer, t, k)
    return layer.bias[k]
      + sum({ 2, 3 }, function(u, f)
        return layer.weight[k][3 * (u - 1) + f] * x[2 * t - 2 + u][f]
      end)
  end
)

formulas.layer(
  "cudnn.TemporalConvolution with padding",
  cudnn.TemporalConvolution(2, 3, 3, 1, 1),
  { 2, 4, 2 },
  { 2, 4, 3 },
  function(x, layer, n, t, k)
    return layer.bias[k]
      + sum({ 3, 2 }, function(u, f)
        return layer.weight[k][2 * (u - 1) + f] * (at(x[n], t - 2 + u, f) or 0)
      end)
  end
)

formulas.layer(
  "nn.TemporalRowConvolution, features first",
  nn.TemporalRowConvolution(3, 2, 1, true):noBias(),
  { 2, 3, 5 },
  { 2, 3, 4 },
  function(x, layer, n, f, t)
    return layer.weight[f][1][1] * x[n][f][t] + layer.weight[f][1][2] * x[n][f][t + 1]
  end
)

formulas.layer(
  "nn.TemporalSubSampling",
  nn.TemporalSubSampling(3, 2),
  { 5, 3 },
  { 4, 3 },
  function(x, layer, t, f)
    return layer.bias[f] + layer.weight[f] * (x[t][f] + x[t + 1][f])
  end
)

formulas.layer(
  "nn.TemporalMaxPooling",
  nn.TemporalMaxPooling(3, 2),
  { 2, 6, 3 },
  { 2, 2, 3 },
  function(x, _, n, t, f)
    return math.max(x[n][2 * t - 1][f], x[n][2 * t][f], x[n][2 * t + 1][f])
  end
)

formulas.layer(
  "nn.TemporalDynamicKMaxPooling",
  nn.TemporalDynamicKMaxPooling(2, 0.5),
  { 5, 2 },
  { 3, 2 },
  function(x, _, t, f)
    local kept = {}
    for _, frame in ipairs(x) do
      local larger = sum({ #x }, function(u)
        return x[u][f] > frame[f] and 1 or 0
      end)
      kept[#kept + 1] = larger < 3 and frame[f] or nil
    end
    return kept[t]
  end
)
