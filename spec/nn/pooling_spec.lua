local harness = require("spec.nn.harness")
require("cudnn")

-- combine(the values inside the image, how many places the window has inside the padded image)
local function pooling(rows, columns, combine)
  local function pool(x, layer)
    if type(x[1][1][1]) == "number" then
      return pool({ x }, layer)[1]
    end
    local height, width = #x[1][1], #x[1][1][1]
    return harness.tabulate({ #x, #x[1], rows, columns }, function(n, c, i, j)
      local values, padded = {}, 0
      local top, left = (i - 1) * layer.dH - layer.padH, (j - 1) * layer.dW - layer.padW
      for u = top + 1, math.min(top + layer.kH, height + layer.padH) do
        for v = left + 1, math.min(left + layer.kW, width + layer.padW) do
          values[#values + 1], padded = (x[n][c][u] or {})[v], padded + 1
        end
      end
      return combine(values, padded)
    end)
  end
  return pool
end

local function largest(values)
  return math.max(table.unpack(values))
end

local function mean(values, padded)
  return torch.DoubleTensor(values):sum() / padded
end

local function meanInside(values)
  return mean(values, #values)
end

local Max, Average = nn.SpatialMaxPooling, nn.SpatialAveragePooling
for _, case in ipairs({
  { "2x2", Max(2, 2), { 2, 3, 5, 6 }, pooling(2, 3, largest) },
  { "in ceil mode", Max(2, 2):ceil(), { 3, 5, 7 }, pooling(3, 4, largest) },
  { "overlapping", Max(3, 2, 2, 1, 1, 0), { 2, 8, 4, 5 }, pooling(3, 3, largest) },
  { "by means", Average(3, 2), { 2, 3, 4, 5 }, pooling(3, 3, mean) },
  { "by padded means", Average(3, 3, 2, 2, 1, 1):ceil(), { 3, 6, 5 }, pooling(4, 3, mean) },
  {
    "by means without the padding",
    Average(3, 3, 2, 2, 1, 1):setCountExcludePad(),
    { 1, 2, 5, 5 },
    pooling(3, 3, meanInside),
  },
  { "at cudnn's stride", cudnn.SpatialAveragePooling(2, 2), { 2, 3, 4, 5 }, pooling(2, 2, mean) },
}) do
  harness.layer("pooling " .. case[1], {
    layer = case[2],
    input = harness.values(table.unpack(case[3])),
    reference = case[4],
  })
end

it("finds the winner of a window with more than 256 places", function()
  local input, pool = torch.range(1, 400):view(1, 20, 20), Max(20, 20)
  assert.all_close({ { { 400 } } }, pool:forward(input))
  assert.all_close(input:eq(400), pool:backward(input, torch.ones(1, 1, 1)))
end)

describe("a subclass of nn.SpatialMaxPooling", function()
  it("finds a tensor of the layer's type in `indices`", function()
    local layer = nn.SpatialMaxPooling(2, 2):float()
    assert.equal("torch.FloatTensor", torch.type(layer.indices))
    assert.equal("torch.FloatTensor", torch.type(layer:clearState().indices))
  end)
end)
