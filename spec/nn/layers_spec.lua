local harness = require("spec.nn.harness")
local support = require("spec.support")

local tabulate, values = harness.tabulate, harness.values

local function affine(x, layer)
  if type(x[1]) == "number" then
    return affine({ x }, layer)[1]
  end
  return tabulate({ #x, layer.weight:size(1) }, function(n, k)
    local sum = layer.bias and layer.bias[k] or 0
    for i, value in ipairs(x[n]) do
      sum = sum + value * layer.weight[k][i]
    end
    return sum
  end)
end

local function each(formula)
  return function(x)
    return torch.DoubleTensor(x):apply(formula)
  end
end

local function softmax(finish)
  return function(x)
    return tabulate({ #x, #x[1] }, function(n, k)
      local total = 0
      for _, value in ipairs(x[n]) do
        total = total + math.exp(value)
      end
      return finish(math.exp(x[n][k]) / total)
    end)
  end
end

local function viewed(...)
  local size = torch.LongStorage({ ... })
  return function(x)
    return torch.DoubleTensor(x):view(size)
  end
end

local function added(x)
  return tabulate({ 2, 3 }, function(i, j)
    return x[1][i][j] + x[2][i][j] + x[3][i][j]
  end)
end

local relu = each(function(x)
  return math.max(x, 0)
end)
local threshold = each(function(x)
  return x > 0.5 and x or -1
end)
local tanh = each(function(x)
  return 1 - 2 / (math.exp(2 * x) + 1)
end)
local sigmoid = each(function(x)
  return 1 / (1 + math.exp(-x))
end)

local function branches(x, layer)
  return { affine(x, layer:get(1)), relu(x), torch.DoubleTensor(x) }
end

local function residual(x, layer)
  return relu((affine(x, layer:get(1):get(1)) + torch.DoubleTensor(x)):totable())
end

local fan = nn.ConcatTable():add(nn.Linear(5, 2)):add(nn.ReLU()):add(nn.Identity())
local block = nn.Sequential()
block:add(nn.ConcatTable():add(nn.Linear(5, 5)):add(nn.Identity()))
block:add(nn.CAddTable(true)):add(nn.ReLU(true))

local matrix, three = values(3, 5), { values(2, 3), values(2, 3), values(2, 3) }
for _, case in ipairs({
  { "Linear", nn.Linear(5, 7), matrix, affine },
  { "Linear on a vector, without bias", nn.Linear(5, 3, false), values(5), affine },
  { "ReLU", nn.ReLU(), matrix, relu },
  { "ReLU in place", nn.ReLU(true), matrix, relu },
  { "Threshold", nn.Threshold(0.5, -1), matrix, threshold },
  { "Threshold in place", nn.Threshold(0.5, -1, true), matrix, threshold },
  { "Tanh", nn.Tanh(), matrix, tanh },
  { "Sigmoid", nn.Sigmoid(), matrix, sigmoid },
  { "SoftMax", nn.SoftMax(), matrix, softmax(math.abs) },
  { "LogSoftMax", nn.LogSoftMax(), matrix, softmax(math.log) },
  { "View of a batch", nn.View(3, 2), values(4, 2, 3), viewed(4, 3, 2) },
  { "View of one sample", nn.View(6), values(1, 2, 3), viewed(6) },
  { "View of a batch of one", nn.View(-1):setNumInputDims(2), values(1, 2, 3), viewed(1, 6) },
  { "View with a free size", nn.View(-1, 3), values(4, 2, 3), viewed(8, 3) },
  { "Reshape of one sample", nn.Reshape(3, 2), values(2, 3), viewed(3, 2) },
  { "Reshape of a batch", nn.Reshape(6), values(1, 2, 3), viewed(1, 6) },
  { "CAddTable", nn.CAddTable(), three, added },
  { "CAddTable in place", nn.CAddTable(true), three, added },
  { "ConcatTable", fan, matrix, branches },
  { "Sequential with a residual block", block, matrix, residual },
}) do
  harness.layer("nn." .. case[1], { layer = case[2], input = case[3], reference = case[4] })
end

describe("nn.Dropout", function()
  for _, target in ipairs(support.targets()) do
    it("draws a new mask for each pass, and backward uses it, on " .. target.name, function()
      local layer, ones = nn.Dropout(0.75):type(target.type), target.tensor(4000):fill(1)
      local first = layer:forward(ones):double():clone()
      assert.equal(4000, first:eq(0):sum() + first:eq(4):sum())
      assert.near(1, first:mean(), 0.15)
      assert.all_close(first, layer:backward(ones, ones))
      assert.is_not.all_close(first, layer:forward(ones))
      layer:evaluate()
      assert.all_close(ones, layer:forward(ones))
      assert.all_close(ones, layer:backward(ones, ones))
    end)
  end

  it("scales when evaluating in its first version, and can work in place", function()
    local layer, input = nn.Dropout(0.25, true, true), torch.ones(100)
    assert.is_true(layer:forward(input):isSetTo(input))
    assert.all_close(layer.noise, input)
    layer:evaluate()
    assert.all_close({ 3 }, layer:forward(torch.Tensor({ 4 })))
  end)
end)
