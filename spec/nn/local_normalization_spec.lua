local formulas = require("spec.nn.formulas")
local harness = require("spec.nn.harness")
local support = require("spec.support")
require("cudnn").benchmark = false

local at, sum = formulas.at, formulas.sum

for _, size in ipairs({ 3, 4 }) do
  formulas.layer(
    "nn.SpatialCrossMapLRN over " .. size,
    nn.SpatialCrossMapLRN(size, 0.7, 0.6, 2),
    { 2, 5, 2, 3 },
    { 2, 5, 2, 3 },
    function(x, _, n, c, i, j)
      return x[n][c][i][j]
        / (2 + 0.7 / size * sum({ size }, function(u)
            return (at(x[n], c - 2 + u, i, j) or 0) ^ 2
          end))
          ^ 0.6
    end
  )
end

it("nn.SpatialCrossMapLRN takes halves whose squares are too large for a half", function()
  local output =
    nn.SpatialCrossMapLRN(1, 1, 0.5, 0):half():forward(torch.HalfTensor({ { { 900 } } }))
  assert.all_close({ { { 1 } } }, output, 1e-3)
end)

formulas.layer(
  "cudnn.SpatialDivisiveNormalization",
  cudnn.SpatialDivisiveNormalization(3, 0.9),
  { 2, 3, 4 },
  { 2, 3, 4 },
  function(x, _, c, i, j)
    return x[c][i][j]
      / (2 + 0.1 * sum({ 3, 3 }, function(u, v)
          return (at(x[c], i - 2 + u, j - 2 + v) or 0) ^ 2
        end))
        ^ 0.75
  end
)

local KERNEL = { { 1, 2, 1 }, { 0, 4, 2 }, { 3, 1, 2 } }

-- The weighted sum of x ^ power around a pixel of two planes, and the weight inside the image.
local function around(x, power, i, j)
  local function total(exponent)
    return sum({ 2, 3, 3 }, function(c, u, v)
      local value = at(x[c], i - 2 + u, j - 2 + v)
      return value and KERNEL[u][v] / 32 * value ^ exponent or 0
    end)
  end
  return total(power), total(0)
end

local function subtracted(x, c, i, j)
  local total, weight = around(x, 1, i, j)
  return x[c][i][j] - total / weight
end

local function divided(x, c, i, j)
  local total, weight = around(x, 2, i, j)
  return x[c][i][j] / (math.sqrt(total) / weight)
end

formulas.layer(
  "nn.SpatialSubtractiveNormalization",
  nn.SpatialSubtractiveNormalization(2, torch.Tensor(KERNEL)),
  { 2, 2, 3, 4 },
  { 2, 2, 3, 4 },
  function(x, _, n, ...)
    return subtracted(x[n], ...)
  end
)

formulas.layer(
  "nn.SpatialDivisiveNormalization",
  nn.SpatialDivisiveNormalization(2, torch.Tensor(KERNEL)),
  { 2, 2, 3, 4 },
  { 2, 2, 3, 4 },
  function(x, _, n, ...)
    return divided(x[n], ...)
  end
)

formulas.layer(
  "nn.SpatialContrastiveNormalization",
  nn.SpatialContrastiveNormalization(2, torch.Tensor(KERNEL)),
  { 2, 3, 4 },
  { 2, 3, 4 },
  function(x, _, ...)
    return divided(
      harness
        .tabulate({ 2, 3, 4 }, function(...)
          return subtracted(x, ...)
        end)
        :totable(),
      ...
    )
  end
)

it("a 1-D kernel is used along both sides", function()
  local line, input = torch.Tensor({ 1, 3, 2 }), harness.values(1, 4, 4)
  local expected = nn.SpatialContrastiveNormalization(1, torch.ger(line, line)):forward(input)
  assert.all_close(expected, nn.SpatialContrastiveNormalization(1, line):forward(input), 1e-12)
end)

it("a vector as the kernel stands for its outer square, on any number of planes", function()
  local vector, image = torch.Tensor({ 1, 3, 2 }), torch.randn(3, 4, 5)
  for _, kind in ipairs({ "Subtractive", "Divisive", "Contrastive" }) do
    local class = nn["Spatial" .. kind .. "Normalization"]
    local expected = class(3, torch.ger(vector, vector)):forward(image)
    assert.all_close(expected, class(3, vector):forward(image), 1e-10)
  end
end)

it("a blank image is divided by the replacement", function()
  local layer = nn.SpatialDivisiveNormalization(1, torch.ones(3), 0.1, 4)
  harness.allClose(
    { torch.zeros(1, 2, 2), torch.ones(1, 2, 2) / 4 },
    { layer(torch.zeros(1, 2, 2), torch.ones(1, 2, 2)) }
  )
end)

formulas.layer(
  "nn.FeatureLPPooling",
  nn.FeatureLPPooling(3, 2, 4, true),
  { 2, 7, 2 },
  { 2, 3, 2 },
  function(x, _, n, f, i)
    return sum({ 3 }, function(u)
      return x[n][2 * f - 2 + u][i] ^ 4
    end) ^ 0.25
  end
)

for _, p in ipairs({ 2, 3 }) do
  formulas.layer(
    "nn.SpatialLPPooling to the power " .. p,
    nn.SpatialLPPooling(2, p, 2, 1),
    harness.values(2, 2, 4):abs(),
    { 2, 2, 2 },
    function(x, _, c, i, j)
      return (x[c][i][2 * j - 1] ^ p + x[c][i][2 * j] ^ p) ^ (1 / p)
    end
  )
end

it("nn.FeatureLPPooling passes no gradient through zeros", function()
  assert.all_close(
    { 0, 0, 0 },
    select(2, nn.FeatureLPPooling(2, 1, 2)(torch.zeros(3), torch.ones(2)))
  )
end)

for name, size in pairs({ SpatialDropout = { 4, 16, 2, 3 }, VolumetricDropout = { 64, 3, 1, 2 } }) do
  describe("nn." .. name, function()
    for _, target in ipairs(support.targets()) do
      it("drops whole planes, and scales when evaluating, on " .. target.name, function()
        local layer = nn[name](0.5):type(target.type)
        local ones = target.tensor(table.unpack(size)):fill(1)
        local planes = layer:forward(ones):double():view(64, 6)
        assert.all_close(planes:max(2), planes:min(2))
        assert.same({ 0, 1 }, { planes:min(), planes:max() })
        assert.all_close(layer.output, layer:backward(ones, ones))
        layer:evaluate()
        harness.allClose({ ones / 2, ones / 2 }, { layer(ones, ones) })
      end)
    end
  end)
end
