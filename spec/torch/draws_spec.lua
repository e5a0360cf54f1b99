local support = require("spec.support")

describe("filling a tensor with random numbers", function()
  for _, case in ipairs({
    { "normal", 0, 1 },
    { "normal", 3, 0.02 },
    { "uniform", -2, 5 },
    { "bernoulli", 0.3 },
  }) do
    local name = case[1]
    it(
      ("gives the numbers of single calls of %s(%s)"):format(name, table.concat(case, ", ", 2)),
      function()
        -- Odd counts leave half a pair of normals; the last is large enough for threads.
        local counts, expected, states = { 1, 2, 3, 4, 625, 1024, 40001 }, {}, {}
        torch.manualSeed(5)
        for i, count in ipairs(counts) do
          expected[i] = torch.DoubleTensor(count):apply(function()
            return torch[name](table.unpack(case, 2))
          end)
          states[i] = torch.getRNGState()
        end
        for _, kind in ipairs({ "Double", "Float", name == "normal" and "BFloat16" or nil }) do
          torch.manualSeed(5)
          for i, count in ipairs(counts) do
            local drawn = torch[kind .. "Tensor"](count, 2):select(2, 1)
            drawn[name](drawn, table.unpack(case, 2))
            assert.is_true(drawn:equal(expected[i]:typeAs(drawn)), kind .. count)
            assert.is_true(torch.getRNGState():equal(states[i]))
          end
        end
      end
    )
  end

  it("gives a number from a tensor's function that is called without a tensor", function()
    local x = torch.IntTensor()
    torch.manualSeed(3)
    local expected = { torch.random(1000), torch.uniform(2, 3), torch.normal() }
    torch.manualSeed(3)
    assert.same(expected, { x.random(1000), x.uniform(2, 3), x.normal() })
  end)

  for _, target in ipairs(support.targets()) do
    it("keeps uniform numbers in their range on " .. target.name, function()
      for _, range in ipairs({ { 0, 1 }, { -0.3, -0.1 }, { 0.1, 0.7 }, { 2 ^ 15, 2 ^ 15 + 0.02 } }) do
        local low, high = range[1], range[2]
        local drawn = target.tensor(20000):uniform(low, high):double()
        assert.is_true(drawn:min() >= low and drawn:max() < high)
        assert.near((low + high) / 2, drawn:mean(), 0.02)
      end
      assert.all_close({ 2, 2 }, target.tensor(2):uniform(2, 2))
    end)
  end
end)
