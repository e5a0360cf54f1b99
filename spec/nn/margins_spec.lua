-- The criteria that are composed of tensor ops, against plain Lua and numerical gradients.

local harness = require("spec.nn.harness")
local support = require("spec.support")

local max, values = math.max, harness.values
local a, b = values(3, 4), values(3, 4)
local signs, bits, chances = torch.sign(b), b:gt(0):double(), torch.cmax(b, 0)
local labels, weights = torch.Tensor({ 2, 4, 1 }), torch.Tensor({ 1, 2, 3, 0.5 })
local lists = torch.Tensor({ { 1, 3, 0, 2 }, { 0, 0, 0, 0 }, { 4, 4, 2, 0 } })
local alike = torch.Tensor({ 1, -1, -1 })

-- Sums an expression in x = a[n][k] and y = target[n][k], with z = b[n][k] and w = weights[k].
local function sum(formula, divisor)
  local apply = load("local x, y, z, w = ... return " .. formula, formula, "t", math)
  return function(_, target)
    return harness
      .tabulate({ 3, 4 }, function(n, k)
        return apply(a[n][k], target[n][k], b[n][k], weights[k])
      end)
      :sum() / (divisor or 12)
  end
end

local function multiMargin(p, weighted)
  return function()
    return harness
      .tabulate({ 3, 4 }, function(n, k)
        local label = labels[n]
        local weight = k == label and 0 or weighted and weights[label] or 1
        return weight * max(0, 1 - a[n][label] + a[n][k]) ^ p
      end)
      :mean()
  end
end

local function multiLabel()
  local total = 0
  for _, term in ipairs({
    { 1, 1, 2, 4 },
    { 1, 3, 2, 4 },
    { 3, 4, 1, 3 },
    { 3, 4, 1, 3 },
    { 3, 2, 1, 3 },
  }) do
    local row = a[term[1]]
    total = total
      + max(0, 1 - row[term[2]] + row[term[3]])
      + max(0, 1 - row[term[2]] + row[term[4]])
  end
  return total / 12
end

local function cosines()
  return harness
    .tabulate({ 3 }, function(n)
      local cosine = a[n]:dot(b[n]) / (a[n]:norm() * b[n]:norm())
      return alike[n] == 1 and 1 - cosine or max(0, cosine + 0.9)
    end)
    :mean()
end

local simplex = nn.ClassSimplexCriterion(4)
local function corners()
  return (a - simplex.simplex:index(1, labels:long())):pow(2):mean()
end

local function short()
  return 50 - a:dist(b, 1)
end

local function parallel()
  return 2 * (a - signs):pow(2):mean() + b:norm(1)
end

local both = nn.MultiCriterion():add(nn.MSECriterion(), 0.5):add(nn.L1Cost())
local each = nn.ParallelCriterion(true):add(nn.MSECriterion(), 2):add(nn.L1Cost())
local smooth = "abs(x - y) < 1 and (x - y) ^ 2 / 2 or abs(x - y) - 0.5"

for _, case in ipairs({
  { nn.SmoothL1Criterion(), a, b, sum(smooth) },
  { nn.DistKLDivCriterion(false), a, chances, sum("y > 0 and y * (log(y) - x) or 0", 1) },
  { nn.WeightedMSECriterion(weights), a, b, sum("(x - w * y) ^ 2") },
  { nn.L1Cost(), a, b, sum("abs(x)", 1) },
  { nn.MarginCriterion(0.5), a, signs, sum("max(0, 0.5 - x * y)") },
  { nn.SoftMarginCriterion(), a, signs, sum("log(1 + exp(-x * y))") },
  { nn.MultiLabelSoftMarginCriterion(weights), a, bits, sum("w * log(1 + exp(x - 2 * y * x))") },
  { nn.HingeEmbeddingCriterion(), a, signs, sum("y == 1 and x or max(0, 1 - x)") },
  { nn.MultiMarginCriterion(), a, labels, multiMargin(1) },
  { nn.MultiMarginCriterion(2, weights), a, labels, multiMargin(2, true) },
  { nn.MultiLabelMarginCriterion(), a, lists, multiLabel },
  { simplex, a, labels, corners },
  { nn.MarginRankingCriterion(0.3), { a, b }, signs, sum("max(0, 0.3 - y * (x - z))", 3) },
  { nn.DistanceRatioCriterion(), { a, b }, signs, sum("log(1 + exp(x - z))", 3) },
  { nn.L1HingeEmbeddingCriterion(50), { a, b }, torch.Tensor({ -1 }), short },
  { nn.CosineEmbeddingCriterion(-0.9), { a, b }, alike, cosines },
  { both, a, b, sum("(x - y) ^ 2 / 24 + abs(x)", 1) },
  { each, { a, b }, signs, parallel },
  {
    nn.ModuleCriterion(nn.MSECriterion(), nn.Square(), nn.Abs()),
    a,
    b,
    sum("(x * x - abs(y)) ^ 2"),
  },
}) do
  local original, input, wanted, reference = table.unpack(case)
  describe(torch.type(original), function()
    local slopes
    for _, target in ipairs(support.targets()) do
      it("matches its reference and numerical gradients on " .. target.name, function()
        local criterion = original:clone():type(target.type)
        slopes = slopes
          or harness.map(input, function(tensor)
            return harness.slopes(tensor, function()
              return reference(input, wanted)
            end)
          end)
        local own, tolerance = harness.map(input, target.tensor), max(target.tolerance, 1e-7)
        for _ = 1, 2 do
          assert.all_close(
            reference(input, wanted),
            criterion:forward(own, target.tensor(wanted)),
            tolerance
          )
          harness.allClose(slopes, criterion:backward(own, target.tensor(wanted)), tolerance)
        end
      end)
    end
  end)
end

describe("nn.ClassSimplexCriterion", function()
  it("has unit corners at equal angles, and predicts the nearest", function()
    local corner = simplex.simplex
    assert.all_close(torch.eye(4):mul(4):add(-1):div(3), corner * corner:t(), 1e-12)
    assert.all_close({ 1, 2, 3, 4 }, simplex:getTopPrediction(corner))
  end)
end)

describe("nn.CriterionTable", function()
  it("ends a model with its loss", function()
    local layer = nn.CriterionTable(nn.MSECriterion(false))
    assert.near(a:dist(b) ^ 2, layer:forward({ a, b }), 1e-10)
    assert.all_close((a - b) * 2, layer:backward({ a, b })[1])
  end)
end)

describe("labels out of range", function()
  it("are errors", function()
    for criterion, target in pairs({
      [nn.MultiMarginCriterion()] = labels + 1,
      [nn.MultiLabelMarginCriterion()] = lists * 2,
      [simplex] = labels - 1,
    }) do
      assert.error_matches(function()
        criterion:forward(a, target)
      end, "ind")
    end
  end)
end)
