local support = require("spec.support")

describe("a large result at an odd address", function()
  for _, target in ipairs(support.targets()) do
    it("is written whole, and no further, on " .. target.name, function()
      local count = 70001
      local pattern = torch.range(1, count + 8):remainder(13)
      local all, source = target.tensor(pattern), target.tensor(pattern:narrow(1, 2, count))
      for turn = 1, 3 do
        all:narrow(1, 4, count):add(turn, source)
        source:max() -- ends a segment, so that the last turn is replayed
      end
      local expected = pattern:clone()
      expected:narrow(1, 4, count):add(6, pattern:narrow(1, 2, count))
      assert.all_close(expected, all)
    end)
  end
end)
