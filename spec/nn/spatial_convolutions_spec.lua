local formulas = require("spec.nn.formulas")
require("cudnn").benchmark = false

local at, place, sum = formulas.at, formulas.place, formulas.sum

-- The sum over one plane's window, for weights kH x kW.
local function correlate(plane, weight, layer, i, j)
  return sum({ layer.kH, layer.kW }, function(u, v)
    return weight[u][v] * (at(plane, place(layer, "H", i, u), place(layer, "W", j, v)) or 0)
  end)
end

formulas.layer(
  "cudnn.SpatialDilatedConvolution in groups",
  cudnn.SpatialDilatedConvolution(2, 4, 2, 3, 1, 2, 1, 0, 3, 2, 2),
  { 2, 7, 4 },
  { 4, 2, 3 },
  function(x, layer, k, i, j)
    return layer.bias[k] + correlate(x[(k + 1) // 2], layer.weight[k][1], layer, i, j)
  end
)

formulas.layer(
  "nn.SpatialDepthWiseConvolution",
  nn.SpatialDepthWiseConvolution(3, 2, 2, 3, 2, 1, 1, 0),
  { 2, 3, 4, 3 },
  { 2, 6, 2, 2 },
  function(x, layer, n, k, i, j)
    local c, m = (k + 1) // 2, (k - 1) % 2 + 1
    return layer.bias[m][c] + correlate(x[n][c], layer.weight[m][c], layer, i, j)
  end
)

formulas.layer(
  "nn.SpatialSubSampling",
  nn.SpatialSubSampling(2, 2, 3, 2),
  { 2, 4, 5 },
  { 2, 2, 2 },
  function(x, layer, c, i, j)
    return layer.bias[c] + layer.weight[c] * correlate(x[c], torch.ones(3, 2), layer, i, j)
  end
)

formulas.layer(
  "nn.SpatialConvolutionLocal",
  nn.SpatialConvolutionLocal(2, 3, 4, 3, 3, 2, 2, 1, 1, 0),
  { 2, 2, 3, 4 },
  { 2, 3, 2, 2 },
  function(x, layer, n, k, i, j)
    return layer.bias[k][i][j]
      + sum({ 2 }, function(c)
        return correlate(x[n][c], layer.weight[i][j][k][c], layer, i, j)
      end)
  end
)

local LINKS = { { 1, 1 }, { 3, 1 }, { 2, 2 }, { 3, 2 }, { 3, 2 } }

formulas.layer(
  "nn.SpatialConvolutionMap",
  nn.SpatialConvolutionMap(torch.Tensor(LINKS), 2, 3, 2),
  { 2, 3, 4, 5 },
  { 2, 2, 2, 2 },
  function(x, layer, n, k, i, j)
    return layer.bias[k]
      + sum({ #LINKS }, function(l)
        return LINKS[l][2] == k and correlate(x[n][LINKS[l][1]], layer.weight[l], layer, i, j) or 0
      end)
  end
)

formulas.layer(
  "nn.SpatialFullConvolutionMap",
  nn.SpatialFullConvolutionMap(torch.Tensor(LINKS), 2, 3, 2),
  { 3, 2, 2 },
  { 2, 4, 4 },
  function(x, layer, k, i, j)
    local weight = layer.weight:totable()
    return layer.bias[k]
      + sum({ #LINKS, 2, 2 }, function(l, u, v)
        local tap = LINKS[l][2] == k and at(weight[l], i - u + 1, j - 2 * (v - 1)) or 0
        return tap * x[LINKS[l][1]][u][v]
      end)
  end
)

describe("connection tables", function()
  it("list input and output planes", function()
    assert.same({ { 1, 1 }, { 2, 1 }, { 1, 2 }, { 2, 2 } }, nn.tables.full(2, 2):totable())
    assert.same({ { 1, 1 }, { 2, 2 } }, nn.tables.oneToOne(2):totable())
  end)

  it("use every input equally when they are random", function()
    local links = nn.tables.random(6, 4, 3)
    assert.all_close(torch.Tensor(6):fill(2), links:select(2, 1):histc(6, 1, 6))
    assert.all_close(torch.Tensor(4):fill(3), links:select(2, 2):histc(4, 1, 4))
  end)

  it("bound each weight by its output's fan-in", function()
    torch.manualSeed(3)
    local layer = nn.SpatialConvolutionMap(torch.Tensor(LINKS), 2, 2)
    torch.manualSeed(3)
    for l, fanIn in ipairs({ 8, 8, 12, 12, 12 }) do
      assert.all_close(torch.Tensor(2, 2):uniform(-1, 1) / fanIn ^ 0.5, layer.weight[l], 1e-12)
    end
  end)

  it("stay exact in a 16-bit layer", function()
    local layer = nn.SpatialConvolutionMap(torch.Tensor({ { 257, 1 } }), 1, 1):bfloat16()
    assert.same({ { 257, 1 } }, layer.connTable:totable())
  end)
end)
