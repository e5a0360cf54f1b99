local harness = require("spec.nn.harness")

local tabulate, values = harness.tabulate, harness.values
local x, other = values(3, 4), values(3, 2)

-- A reference of 3 rows from an expression in the layer, a row x of the input, and the column k.
local function each(columns, formula)
  local apply = load("local layer, x, k, y = ... return " .. formula, formula)
  return function(input, layer)
    return tabulate({ 3, columns }, function(n, k)
      if torch.isTensor(input) then
        return apply(layer, input[n], k)
      end
      return apply(layer, input[1][n], k, input[2][n])
    end)
  end
end

local function normalized(eps)
  local length = ("math.sqrt(layer.v[k]:norm() ^ 2 + %g)"):format(eps)
  return each(2, "layer.g:view(-1)[k] * layer.v[k]:dot(x) / " .. length .. " + layer.bias[k]")
end
local partial = nn.PartialLinear(4, 5)
partial:setPartition(torch.Tensor({ 4, 2 }))

local function chosen(input, layer)
  local weight, indices = layer:parameters()[1], torch.LongTensor({ 4, 2 })
  return (input * weight:t() + layer.bias:expand(3, 5)):index(2, indices)
end

local function standardized(input, layer)
  local gain, bias = table.unpack((layer:parameters()))
  return tabulate({ 3, 4 }, function(n, k)
    return (input[n][k] - input[n]:mean()) / input[n]:std(1, true)[1] * gain[k] + bias[k]
  end)
end

local function largest(input, layer)
  local all = layer:get(1):forward(input)
  return torch.cmax(all:narrow(2, 1, 2), all:narrow(2, 3, 2))
end

require("spec.nn.catalogue")({
  { nn.Add(4), x, each(4, "x[k] + layer.bias[k]") },
  { nn.Add(4, true), x, each(4, "x[k] + layer.bias[1]"), "of one number" },
  { nn.CAdd(1, 4), x, each(4, "x[k] + layer.bias[1][k]") },
  { nn.Mul(), x, each(4, "x[k] * layer.weight[1]") },
  { nn.CMul(2, 2), x, each(4, "x[k] * layer.weight:view(4)[k]") },
  { nn.Bilinear(4, 2, 3), { x, other }, each(3, "x:dot(layer.weight[k] * y) + layer.bias[k]") },
  { nn.Euclidean(4, 2), x, each(2, "x:dist(layer.weight:t()[k])") },
  {
    nn.WeightedEuclidean(4, 2),
    x,
    each(2, "(x - layer.weight:t()[k]):cmul(layer.diagCov:t()[k]):norm()"),
  },
  { nn.Cosine(4, 2), x, each(2, "x:dot(layer.weight[k]) / x:norm() / layer.weight[k]:norm()") },
  { nn.Normalize(1.5), x, each(4, "x[k] / x:norm(1.5)") },
  { nn.Normalize(math.huge), x, each(4, "x[k] / torch.abs(x):max()"), "by the largest" },
  { nn.WeightNorm(nn.Linear(4, 2)), x, normalized(1e-4) },
  { nn.LinearWeightNorm(4, 2), x, normalized(0) },
  { partial, x, chosen },
  { nn.LayerNormalization(4, 0, 0), x, standardized },
  { nn.Maxout(4, 2, 2), x, largest },
})

describe("nn.WeightNorm", function()
  it("draws its own weights, and clears the bias", function()
    local linear = nn.Linear(4, 2)
    torch.manualSeed(1)
    local layer = nn.WeightNorm(linear)
    torch.manualSeed(1)
    local expected = torch.Tensor(2, 4):normal(0, math.sqrt(2 / 4))
    assert.all_close(expected, layer.v, 0)
    assert.all_close(expected:norm(2, 2):view(2), layer.g, 1e-12)
    assert.equal(0, linear.bias:norm())
  end)

  it("keeps the order of the other dimensions in v", function()
    local layer = nn.WeightNorm(nn.SpatialConvolution(2, 3, 1, 2), 3)
    layer:forward(torch.ones(2, 2, 1))
    local weight = layer:get(1).weight
    assert.all_close(layer.v[2]:view(3, 2, 1), weight:select(3, 2), 1e-3)
  end)

  it("loads without the module's weight, as Torch7 saved it", function()
    local layer = nn.WeightNorm(nn.Linear(4, 2))
    local expected, linear = layer:forward(x):clone(), layer:get(1)
    layer.weightSize, linear.weight, linear.gradWeight = linear.weight:size(), nil, nil
    layer.g:resize(2, 1)
    local loaded = torch.deserialize(torch.serialize(layer))
    assert.all_close(expected, loaded:forward(x), 1e-12)
    loaded:backward(x, expected)
    assert.is_true(loaded.gradG:norm() > 0)
  end)
end)

it("nn.LinearWeightNorm trains after loading without gradWeight, as Torch7 saved it", function()
  local layer = nn.LinearWeightNorm(4, 2)
  local saved = layer:clone()
  saved.gradWeight = nil
  local loaded = torch.deserialize(torch.serialize(saved))
  layer:backward(x, layer:forward(x))
  loaded:backward(x, loaded:forward(x))
  assert.all_close(layer.gradV, loaded.gradV, 1e-12)
end)

describe("nn.Jacobian", function()
  local jacobian = nn.Jacobian

  it("finds no error in a right layer", function()
    local layer, input = nn.Linear(4, 2), x:clone()
    assert.all_close(layer.weight:t(), jacobian.forward(layer, x[1]:clone()), 1e-8)
    local found = jacobian.testAllUpdate(layer, input, "weight", "gradWeight")
    found.input = jacobian.testJacobian(layer, input)
    found.values = nn.SparseJacobian.testJacobian(layer, input)
    found.weight = jacobian.testJacobianParameters(layer, input, layer.weight, layer.gradWeight)
    found.update = jacobian.testJacobianUpdateParameters(layer, input, layer.bias)
    found.output, found.gradInput = jacobian.testIO(layer, input)
    for name, difference in pairs(found) do
      assert.near(0, difference, 1e-7, name)
    end
  end)

  it("measures a wrong gradient", function()
    assert.near(3, jacobian.testJacobian(nn.GradientReversal(2), x:clone()), 1e-7)
  end)
end)

describe("nn.hessian", function()
  it("squares the slopes of a chain", function()
    nn.hessian.enable()
    local model = nn.Sequential():add(nn.Linear(4, 1)):add(nn.Tanh())
    assert.near(0, nn.Jacobian.testDiagHessianInput(model, x:clone()), 1e-7)
    assert.near(0, nn.Jacobian.testDiagHessianWeight(nn.Linear(4, 2), x:clone()), 1e-7)
  end)
end)

describe("nn.StochasticGradient", function()
  it("fits a line", function()
    local output, status = require("spec.support").gtrun([[-e '
      require("nn") require("nn.THNN")
      local data, line = { size = function() return 3 end }, nn.Linear(1, 1)
      for i = 1, 3 do data[i] = { torch.Tensor({ i - 2 }), torch.Tensor({ 3 * i }) } end
      local trainer = nn.StochasticGradient(line, nn.MSECriterion())
      trainer.learningRate, trainer.maxIteration = 0.1, 50
      trainer:train(data)
      print(("%.3f x + %.3f"):format(line.weight[1][1], line.bias[1]))']])
    assert.equal(0, status, output)
    assert.matches("3.000 x + 6.000", output, 1, true)
    assert.equal(50, select(2, output:gsub("current error", "")))
  end)
end)

for name, case in pairs({
  PReLU = { nn.PReLU(3), "x > 0 and x or x * p" },
  CMul = { nn.CMul(1, 3, 1, 1), "x * p" },
  CAdd = { nn.CAdd(3, 1, 1), "x + p" },
}) do
  local formula = load("local x, p = ... return " .. case[2])
  harness.layer("nn." .. name .. " by channel", {
    layer = case[1],
    input = values(2, 3, 2, 2),
    reference = function(input, layer)
      local parameter = layer:parameters()[1]:view(3)
      return tabulate({ 2, 3, 2, 2 }, function(n, c, i, j)
        return formula(input[n][c][i][j], parameter[c])
      end)
    end,
  })
end
