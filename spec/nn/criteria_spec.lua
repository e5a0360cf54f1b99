local harness = require("spec.nn.harness")
local support = require("spec.support")

local input, wanted = harness.values(3, 4), harness.values(3, 4)
local labels, weights = torch.Tensor({ 2, 4, 1 }), torch.Tensor({ 1, 2, 3, 0.5 })

local function classLoss(settings)
  return function()
    local total, share = 0, 0
    for n, row in ipairs(input:totable()) do
      local label, sum = labels[n], 0
      for _, value in ipairs(row) do
        sum = sum + math.exp(value)
      end
      local weight = label == settings.ignored and 0 or settings.weights and weights[label] or 1
      total = total - weight * (row[label] - (settings.logits and math.log(sum) or 0))
      share = share + weight
    end
    return settings.summed and total or total / share
  end
end

local function squares(divisor)
  return function()
    local total = 0
    input:map(wanted, function(a, b)
      total = total + (a - b) ^ 2
    end)
    return total / divisor
  end
end

local function distance()
  local total = 0
  input:map(wanted, function(a, b)
    total = total + math.abs(a - b)
  end)
  return total / 12
end

local chances, bits =
  (input * 32):floor():div(160):add(0.5):bfloat16():double(), wanted:gt(0):double()
local function binary()
  local total = 0
  for n, row in ipairs(chances:totable()) do
    for k, chance in ipairs(row) do
      total = total - weights[k] * math.log(bits[n][k] == 1 and chance or 1 - chance)
    end
  end
  return total / 12
end

local summedOutside, changedInside = nn.CrossEntropyCriterion(), nn.CrossEntropyCriterion()
summedOutside.sizeAverage = false
changedInside.nll.sizeAverage, changedInside.nll.ignoreIndex = false, 4

local NLL, Entropy = nn.ClassNLLCriterion, nn.CrossEntropyCriterion
for _, case in ipairs({
  { "ClassNLLCriterion", NLL(), labels, classLoss({}) },
  { "ClassNLLCriterion, weighted", NLL(weights), labels, classLoss({ weights = true }) },
  { "ClassNLLCriterion, ignoring", NLL(nil, true, 2), labels, classLoss({ ignored = 2 }) },
  { "CrossEntropyCriterion", Entropy(), labels, classLoss({ logits = true }) },
  {
    "CrossEntropyCriterion, weighted",
    Entropy(weights),
    labels,
    classLoss({ logits = true, weights = true }),
  },
  {
    "CrossEntropyCriterion, summed",
    summedOutside,
    labels,
    classLoss({ logits = true, summed = true }),
  },
  {
    "CrossEntropyCriterion, set through nll",
    changedInside,
    labels,
    classLoss({ logits = true, summed = true, ignored = 4 }),
  },
  { "MSECriterion", nn.MSECriterion(), wanted, squares(12) },
  { "MSECriterion, summed", nn.MSECriterion(false), wanted, squares(1) },
  { "AbsCriterion", nn.AbsCriterion(), wanted, distance },
  { "BCECriterion", nn.BCECriterion(weights), bits, binary, chances },
}) do
  local name, prototype, goal, reference = table.unpack(case)
  local scores = case[5] or input
  describe("nn." .. name, function()
    for _, target in ipairs(support.targets()) do
      it("gives the loss and its slopes on " .. target.name, function()
        local criterion = prototype:clone():type(target.type)
        local loss, gradInput = criterion(target.tensor(scores), target.tensor(goal))
        assert.all_close(reference(), loss, math.min(target.tolerance, 2e-5))
        local slopes = harness.slopes(scores, reference)
        assert.all_close(slopes, gradInput, math.max(target.tolerance, 1e-8))
      end)
    end
  end)
end

describe("labels", function()
  local expected = classLoss({ logits = true })()

  it("make a column of logits one sample, if there is one label", function()
    local column, criterion = torch.Tensor({ { 1 }, { 1 }, { 2 } }):log(), Entropy()
    for _, label in ipairs({ 3, torch.LongTensor({ 3 }) }) do
      assert.all_close(math.log(2), criterion:forward(column, label), 1e-12)
      assert.all_close({ { 0.25 }, { 0.25 }, { -0.5 } }, criterion:backward(column, label), 1e-12)
    end
    assert.equal(0, criterion:forward(column, torch.ones(3)))
  end)

  it("may have any type, and stay on the host", function()
    for _, kind in ipairs({ "Byte", "Long", "Float", "CudaLong", "Cuda", "CudaHalf" }) do
      local converted = labels:type("torch." .. kind .. "Tensor")
      local loss = Entropy():cuda():forward(input:type("torch.CudaTensor"), converted)
      assert.all_close(expected, loss, 2e-5)
    end
  end)

  it("may be a number for one sample, and beyond what half holds", function()
    local scores = torch.range(1, 3000):eq(2999):type("torch.CudaHalfTensor")
    local loss, gradInput = NLL():cudaHalf()(scores, 2999)
    assert.equal(-1, loss)
    assert.all_close(-scores, gradInput)
  end)

  it("go with the Nx4x1x1 scores of a convolution", function()
    local loss, gradInput = Entropy()(input:view(3, 4, 1, 1), labels:view(3, 1))
    assert.all_close(expected, loss, 1e-12)
    assert.all_close(Entropy():backward(input, labels):view(3, 4, 1, 1), gradInput)
  end)
end)
