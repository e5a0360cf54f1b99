-- The values of gt's tensor functions. spec/cases/gradients.lua has their gradients.

local gt = require("gt")
local support = require("spec.support")

local function ramp(...)
  local sizes = torch.LongStorage({ ... })
  local tensor = torch.DoubleTensor(sizes)
  return tensor:copy(torch.range(1, tensor:nElement()):mul(1.3):sin())
end

-- Checks a call on plain tensors and on traced ones, on the CPU and on a device.
local function gives(expected, f, ...)
  local onDevice = {}
  for i, tensor in ipairs({ ... }) do
    onDevice[i] = tensor:type((tensor:type():gsub("%.", ".Cuda")))
  end
  assert.all_close(expected, f(...), 1e-12)
  assert.all_close(expected, gt.trace(f)(...), 1e-12)
  assert.all_close(expected, f(table.unpack(onDevice)), 1e-10)
end

local function with(f, ...)
  local rest = table.pack(...)
  return function(...)
    local args = table.pack(...)
    return f(table.unpack(table.move(rest, 1, rest.n, args.n + 1, args), 1, args.n + rest.n))
  end
end

local function einsum(equation)
  return function(...)
    return gt.einsum(equation, ...)
  end
end

describe("gt's tensor functions", function()
  support.targets()
  local m, v = ramp(2, 3), ramp(3)

  it("multiply matrices, vectors and batches that broadcast", function()
    gives({ v:dot(v) }, gt.matmul, v, v)
    gives(m * v, gt.matmul, m, v)
    gives(m * v, gt.matmul, v, m:t())
    local a, b, expected = ramp(2, 1, 2, 3), ramp(4, 5, 3):transpose(2, 3), torch.Tensor(2, 4, 2, 5)
    for i = 1, 2 do
      for j = 1, 4 do
        expected[i][j] = a[i][1] * b[j]
      end
    end
    gives(expected, gt.matmul, a, b)
    gives(expected, einsum("...ik,...kj->...ij"), a, b)
  end)

  it("sum products by their subscripts", function()
    local square = ramp(3, 3)
    gives(m:t(), einsum("ba"), m)
    gives({ square:trace() }, einsum("ii"), square)
    gives(square:diag(), einsum("ii->i"), square)
    gives(m:sum(1)[1], einsum("ij->j"), m)
    gives(torch.ger(v, v), einsum("i, j"), v, v)
    gives({ v:dot(square * v) }, einsum("i,ij,j->"), v, square, v)
    gives(torch.cmul(m, m):sum(2):view(2), einsum("bi,bi->b"), m, m)
  end)

  it("choose, stack and find", function()
    local grid, flags =
      torch.Tensor({ { 1, 5, 5 }, { 7, 0 / 0, 2 } }), torch.ByteTensor({ { 1 }, { 0 } })
    gives({ { 1, 5, 5 }, { -1, -1, -1 } }, with(gt.where, -1), flags, grid)
    gives({ { 0, 0, 0 }, { 0, 1, 0 } }, gt.isnan, grid)
    gives({ 2, 2 }, with(gt.argmax, -1), grid)
    gives({ 1, 2, 2 }, with(gt.argmin, 1), grid)
    gives({ 5 }, gt.argmax, grid)
    gives(m:view(2, 3, 1), with(gt.unsqueeze, -1), m)
    gives(torch.cat(v, v * 2, 2), function(x)
      return gt.stack({ x, x * 2 }, -1)
    end, v)
  end)

  it("take softmax and logsumexp without overflow", function()
    local large, none = torch.Tensor({ { 1000, 1000 }, { 0, -math.huge } }), -math.huge
    gives({ { 0.5, 0.5 }, { 1, 0 } }, gt.softmax, large)
    gives({ { 0, 0 }, { -1000, none } }, with(gt.logSoftmax, 1), large)
    gives({ { 1000 + math.log(2) }, { 0 } }, with(gt.logsumexp, -1), large)
    gives({ none }, gt.logsumexp, torch.Tensor({ none, none }))
  end)

  it("agree with the modules", function()
    local images = ramp(2, 4, 5, 6)
    local conv, full =
      nn.SpatialConvolution(4, 3, 2, 3, 1, 2, 0, 1),
      nn.SpatialFullConvolution(4, 3, 3, 3, 2, 2, 1, 1, 1, 1)
    gives(
      conv:forward(images),
      with(gt.conv2d, { stride = { 2, 1 }, padding = { 1, 0 } }),
      images,
      conv.weight,
      conv.bias
    )
    local options = { stride = 2, padding = 1, outputPadding = 1 }
    gives(full:forward(images), with(gt.convTranspose2d, options), images, full.weight, full.bias)
    gives(
      nn.SpatialMaxPooling(2, 2):ceil():forward(images),
      with(gt.maxPool2d, 2, { ceil = true }),
      images
    )
    gives(
      nn.SpatialAveragePooling(3, 2, 3, 2):forward(images),
      with(gt.avgPool2d, { 2, 3 }),
      images
    )
    gives(nn.SpatialUpSamplingNearest(2):forward(images), with(gt.upsample2d, 2), images)
    gives(gt.nn.LayerNorm(6):forward(images), gt.layerNorm, images)
    gives(gt.nn.GroupNorm(2, 4):forward(images), with(gt.groupNorm, 2), images)
    local norm, running =
      nn.SpatialBatchNormalization(4), { mean = torch.zeros(4), variance = torch.ones(4) }
    assert.all_close(
      norm:forward(images),
      gt.batchNorm(images, norm.weight, norm.bias, running),
      1e-12
    )
    assert.all_close(norm.running_var, running.variance, 1e-12)
  end)

  it("take the cross-entropy of labels and of probabilities", function()
    local labels, logs = torch.LongTensor({ 3, 1 }), nn.LogSoftMax():forward(m)
    local each = { -logs[1][3], -logs[2][1] }
    gives({ nn.CrossEntropyCriterion():forward(m, labels) }, gt.crossEntropy, m, labels)
    gives(each, with(gt.crossEntropy, { reduction = "none" }), m, labels)
    gives({ each[2] }, with(gt.crossEntropy, { ignore = 3 }), m, labels)
    local smooth = torch.Tensor({ { 0.1, 0.1, 0.8 }, { 0.8, 0.1, 0.1 } })
    gives({ -logs:dot(smooth) / 2 }, with(gt.crossEntropy, { smoothing = 0.3 }), m, labels)
    gives({ -logs:dot(smooth) }, with(gt.crossEntropy, { reduction = "sum" }), m, smooth)
  end)

  it("drop elements, and give the others their gradient", function()
    torch.manualSeed(1)
    local gradients, _, dropped = gt.grad(function(x)
      local y = gt.dropout(x, 0.25)
      return y:sum(), y
    end)(torch.ones(2000):cuda())
    assert.all_close(dropped, gradients)
    assert.all_close(0.25, dropped:eq(0):sum() / 2000, 0.04)
    assert.all_close(4 / 3, dropped:max(), 1e-6)
    assert.all_close(m, gt.dropout(m, 0.9, false))
  end)

  it("name what is wrong", function()
    for pattern, call in pairs({
      ["gt.matmul: expected ...xNxK"] = with(gt.matmul, m, m),
      ["'j' stands for both 3 and 2"] = with(gt.einsum, "ij,jk", m, m),
      ["subscripts of operand 1 do not fit"] = with(gt.einsum, "i", m),
      ["gt.softmax: expected a dimension from 1 to 2"] = with(gt.softmax, m, -3),
      ["gt.stack: expected item 2"] = with(gt.stack, { m, v }),
      ["unknown option 'pad'"] = with(gt.conv2d, ramp(1, 3, 3), ramp(1, 1, 2, 2), nil, { pad = 1 }),
      ["expected 2 labels"] = with(gt.crossEntropy, m, v),
    }) do
      assert.error_matches(call, pattern, 1, true)
    end
  end)
end)
