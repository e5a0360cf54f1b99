local harness = require("spec.nn.harness")
local support = require("spec.support")
require("cudnn")

local abs, exp, log, max, min = math.abs, math.exp, math.log, math.max, math.min
local x = harness.values(3, 4)
local positive = torch.abs(x)

-- The formula is an expression in x.
local function each(formula)
  local names = { abs = abs, exp = exp, log = log, max = max, min = min }
  local apply = load("local x = ... return " .. formula, formula, "t", names)
  return function(input)
    return input:apply(apply)
  end
end

local function leaky(input, layer)
  return harness.tabulate({ 3, 4 }, function(n, k)
    return input[n][k] * (input[n][k] > 0 and 1 or layer.weight[min(k, layer.weight:size(1))])
  end)
end

local function softmin(input)
  input:neg():exp()
  return input:cdiv(input:sum(2):expandAs(input))
end

local function both(input)
  return torch.cat(input, -input, 2):cmax(0)
end

local function gated(input)
  return torch.cmul(input:narrow(2, 1, 2), torch.sigmoid(input:narrow(2, 3, 2)))
end

local resting = nn.RReLU(0.25, 0.5)
resting:evaluate()

require("spec.nn.catalogue")({
  { nn.Abs(), x, each("abs(x)") },
  { nn.Exp(), x, each("exp(x)") },
  { nn.Log(), positive + 1, each("log(x)") },
  { nn.Square(), x, each("x * x") },
  { nn.Sqrt(1), positive, each("(x + 1) ^ 0.5") },
  { nn.Power(3), x, each("x ^ 3") },
  { nn.SoftPlus(2), x, each("log(1 + exp(2 * x)) / 2") },
  { nn.LogSigmoid(), x, each("-log(1 + exp(-x))") },
  { nn.SoftSign(), x, each("x / (1 + abs(x))") },
  { nn.HardShrink(), x, each("abs(x) > 0.5 and x or 0") },
  { nn.SoftShrink(1), x, each("x - max(-1, min(x, 1))") },
  { nn.TanhShrink(), x, each("x - 1 + 2 / (exp(2 * x) + 1)") },
  { nn.HardTanh(), x, each("max(-1, min(x, 1))") },
  { nn.Clamp(-0.5, 1), x, each("max(-0.5, min(x, 1))") },
  { nn.ReLU6(true), x * 4, each("max(0, min(x, 6))"), "in place" },
  { cudnn.ClippedReLU(1), x, each("max(0, min(x, 1))") },
  { nn.ELU(0.5), x, each("x > 0 and x or (exp(x) - 1) / 2") },
  { nn.ELU(1, true), x, each("x > 0 and x or exp(x) - 1"), "in place" },
  { resting, x, each("x > 0 and x or 0.375 * x"), "when evaluating" },
  { nn.RReLU(0.25, 0.25, true), x, each("x > 0 and x or x / 4"), "in place" },
  { nn.PReLU(), x, leaky },
  { nn.PReLU(4), x, leaky, "by plane" },
  { nn.SoftMin(), x, softmin },
  { nn.CReLU(1), x, both },
  { nn.GatedLinearUnit(), x, gated },
})

describe("transfer functions", function()
  for _, target in ipairs(support.targets()) do
    it("stay finite at the extremes on " .. target.name, function()
      local far, ones = target.tensor({ -1024, 1024 }), target.tensor({ 1, 1 })
      local soft, root = nn.LogSigmoid():type(target.type), nn.Sqrt():type(target.type)
      assert.all_close({ -1024, 0 }, soft:forward(far), 1e-30)
      assert.all_close({ 1, 0 }, soft:backward(far, ones), 1e-30)
      assert.all_close({ 0, 0.25 }, select(2, root(target.tensor({ 0, 4 }), ones)), 1e-6)
    end)
  end

  it("draw random slopes and noise only while training", function()
    local minus = torch.Tensor(2000):fill(-1)
    local output, gradInput = nn.RReLU(0.2, 0.4)(minus, minus)
    assert.all_close(output, gradInput)
    assert.near(-0.3, output:mean(), 0.01)
    assert.near(0.2 / 12 ^ 0.5, output:std(), 0.01)
    local noise = nn.WhiteNoise(3, 0.5)
    assert.near(0.5, noise:forward(minus):std(), 0.05)
    noise:evaluate()
    assert.all_close(minus + 3, noise:forward(minus))
  end)
end)
