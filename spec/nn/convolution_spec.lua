local harness = require("spec.nn.harness")
require("cudnn").benchmark = false

local function convolve(x, layer)
  if type(x[1][1][1]) == "number" then
    return convolve({ x }, layer)[1]
  end
  local filters, depth = layer.nOutputPlane, layer.nInputPlane // (layer.groups or 1)
  local weight = layer.weight:view(filters, depth, layer.kH, layer.kW):totable()
  local rows = (#x[1][1] + 2 * layer.padH - layer.kH) // layer.dH + 1
  local columns = (#x[1][1][1] + 2 * layer.padW - layer.kW) // layer.dW + 1
  return harness.tabulate({ #x, filters, rows, columns }, function(n, k, i, j)
    local sum = layer.bias and layer.bias[k] or 0
    local group = (k - 1) // (filters // (layer.groups or 1))
    for c = 1, depth do
      for u = 1, layer.kH do
        local row = x[n][group * depth + c][(i - 1) * layer.dH + u - layer.padH] or {}
        for v = 1, layer.kW do
          sum = sum + weight[k][c][u][v] * (row[(j - 1) * layer.dW + v - layer.padW] or 0)
        end
      end
    end
    return sum
  end)
end

for _, case in ipairs({
  { "one channel", nn.SpatialConvolution(1, 4, 3, 3, 1, 1, 1), { 2, 1, 7, 5 } },
  { "uneven stride and padding", nn.SpatialConvolution(3, 5, 3, 2, 2, 1, 1, 0), { 2, 3, 5, 7 } },
  { "no bias", nn.SpatialConvolution(8, 8, 1, 1, 2, 2):noBias(), { 2, 8, 3, 5 } },
  { "one image, weights in a matrix", nn.SpatialConvolutionMM(5, 3, 2, 3), { 5, 6, 5 } },
  { "groups", cudnn.SpatialConvolution(4, 6, 3, 3, 1, 2, 0, 1, 2), { 2, 4, 5, 5 } },
}) do
  harness.layer("a convolution with " .. case[1], {
    layer = case[2],
    input = harness.values(table.unpack(case[3])),
    reference = convolve,
  })
end
