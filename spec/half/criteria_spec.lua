-- Every criterion starts a scale.

local common = require("spec.half.common")

local PAIRS, near, rounded = common.PAIRS, common.near, common.rounded

for _, pair in ipairs(PAIRS) do
  local class = pair[1]

  describe("each averaging criterion's gradient in a " .. class, function()
    torch.manualSeed(1)
    local x, unit = rounded(torch.randn(512, 4)), rounded(torch.rand(512, 4) * 0.9 + 0.05)
    local signs, labels = torch.randn(512, 4):sign(), torch.Tensor(512):random(4)
    local lists = torch.cat(labels, torch.zeros(512, 3), 2)
    for _, case in ipairs({
      { nn.AbsCriterion(), x, unit },
      { nn.BCECriterion(), unit, signs:gt(0):double() },
      { nn.ClassNLLCriterion(), x, labels },
      { nn.ClassSimplexCriterion(4), x, labels },
      { nn.CosineEmbeddingCriterion(), { x, unit }, signs:select(2, 1) },
      { nn.CrossEntropyCriterion(), x, labels },
      { nn.DistKLDivCriterion(), x, unit },
      { nn.DistanceRatioCriterion(), { x, unit }, labels },
      { nn.HingeEmbeddingCriterion(), x, signs },
      { nn.MSECriterion(), x, unit },
      { nn.MarginCriterion(), x, signs },
      { nn.MarginRankingCriterion(), { x, unit }, signs },
      { nn.ModuleCriterion(nn.MSECriterion(), nn.Tanh()), x, unit },
      { nn.MultiLabelMarginCriterion(), x, lists },
      { nn.MultiLabelSoftMarginCriterion(), x, unit },
      { nn.MultiMarginCriterion(), x, labels },
      {
        nn.ParallelCriterion(true):add(nn.MSECriterion()):add(nn.AbsCriterion(), 0.1),
        { x, x },
        unit,
      },
      { nn.SmoothL1Criterion(), x, unit },
      { nn.SoftMarginCriterion(), x, signs },
      { nn.WeightedMSECriterion(unit[1]), x, unit },
    }) do
      it("keeps its digits under a tiny weight: " .. torch.type(case[1]), function()
        local results = {}
        for i, each in ipairs(pair) do
          local criterion, input = case[1]:clone():type(each), case[2]
          input = torch.isTensor(input) and input:type(each)
            or { input[1]:type(each), input[2]:type(each) }
          local _, gradient = criterion(input, case[3]:type(each))
          results[i] = (torch.isTensor(gradient) and gradient or gradient[2]):mul(1e-5)
        end
        near(results[2], results[1])
      end)
    end
  end)
end
