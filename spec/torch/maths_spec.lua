-- Argument forms, edge cases and errors. The values on every target are checked in spec/cases.
local support = require("spec.support")

describe("tensor maths", function()
  for _, target in ipairs(support.targets()) do
    local T = target.tensor
    local onFloat = target.kind == "Float" and it or function() end

    onFloat("has Torch7's defaults on " .. target.name, function()
      local x = T({ { 3, 1, 2 }, { 0, 5, 4 } })
      assert.all_close({ { 1, 2, 3 }, { 0, 4, 5 } }, (x:sort()))
      assert.all_close({ { 1, 3, 2 }, { 2, 3, 1 } }, select(2, x:sort(true)))
      assert.all_close({ { 1 }, { 0 } }, (x:topk()))
      assert.all_close({ { 3, 1, 2 }, { 3, 6, 6 } }, x:cumsum())
      assert.all_close({ 2, 2, 2 }, x:histc(3))
      assert.all_close({ 0, 4, 0 }, T(4):fill(9):histc(3))
      assert.all_close({ { 3, 1, 2 }, { 0, 5, 4 } }, x)
    end)

    onFloat("writes over its own input on " .. target.name, function()
      local x = T({ 3, 1, 2 })
      assert.all_close({ 1, 2, 3 }, (torch.sort(x, x)))
      assert.all_close({ 1, 3, 6 }, x:cumsum(x))
      assert.all_close({ 0, 0, 0 }, x:clone():cross(x, x))
      assert.all_close({ 3, 6 }, x:maskedSelect(x, x:gt(1)))
      assert.all_close({ { 3, 0 }, { 0, 6 } }, x:diag(x))
      x[x:lt(6)] = x:view(4):narrow(1, 2, 3)
      assert.all_close({ { 0, 0 }, { 6, 6 } }, x)
    end)

    onFloat("gives empty selections on " .. target.name, function()
      local x = T(2, 3):zero()
      assert.equal(0, x:nonzero():dim())
      assert.equal(0, x[x:gt(1)]:dim())
      assert.equal(0, x:diag(3):dim())
      assert.equal(0, T():nonzero():dim())
      assert.all_close(x, x:clone():maskedCopy(x:gt(1), T()))
    end)

    onFloat("names what is wrong on " .. target.name, function()
      local x = T({ { 1, 0 }, { 2, 3 } })
      for _, row in ipairs({
        { "k = 3 is out of range 1 to 2", "topk", x, 3 },
        { "k = 0 is out of range", "kthvalue", x, 0 },
        { "dimension 3 is out of range", "sort", x, 3 },
        { "empty", "median", T() },
        { "LongTensor for the indices", "sort", T(), T():typeAs(x:gt(0)), x },
        { "selects 3 elements, but the source has only 2", "maskedCopy", x, x:gt(0), x[1] },
        { "2 samples without replacement from 1 positive", "multinomial", x, 2 },
        { "not negative, got %-3", "multinomial", -x, 1 },
        { "got inf", "multinomial", T({ 1, math.huge }), 1 },
        { "all zeros", "multinomial", T({ { 1 }, { 0 } }), 1, true },
        { "probability from 0 to 1, got 3", "bernoulli", x:clone(), x },
        { "dimension of size 3", "cross", x, x },
        { "positive p", "renorm", x, 0, 1, 1 },
        { "rising range, got 2 to 1", "histc", x, 3, 2, 1 },
        { "expected a matrix", "tril", x[1] },
        { "3x3 kernel is larger than the 2x2 input", "conv2", x, T(3, 3) },
        { "got 2x2 and 1x1x1", "xcorr2", x, T(1, 1, 1) },
      }) do
        assert.error_matches(function()
          x[row[2]](table.unpack(row, 3))
        end, row[1])
      end
    end)

    onFloat("keeps a long running sum accurate on " .. target.name, function()
      assert.all_close(200000, T(2000000):fill(0.1):cumsum()[-1], 1e-6)
    end)

    onFloat("sorts a long vector on " .. target.name, function()
      local count = 300007
      local shuffled = T(torch.randperm(count))
      local values, indices = shuffled:sort()
      assert.is_true(values:equal(T(torch.range(1, count))))
      assert.is_true(values:equal(shuffled:index(1, indices)))
      assert.all_close({ count, count - 1 }, (shuffled:topk(2, true)))
    end)
  end

  it("draws weighted samples from Torch7's stream", function()
    local weights, generator = torch.Tensor({ 1, 4, 2, 0, 3 }), torch.Generator()
    torch.manualSeed(generator, 42)
    assert.same({ 2, 5, 3, 1 }, torch.multinomial(generator, weights, 4):totable())
    torch.manualSeed(42)
    assert.same({ 2, 5, 5, 2, 5, 5, 3, 3 }, weights:multinomial(8, true):totable())
  end)

  it("adds a few terms from left to right", function()
    assert.equal(1e16 + 1 + 1 - 1e16 + 1, torch.Tensor({ 1e16, 1, 1, -1e16, 1 }):sum())
  end)

  it("gives no class name for a value that has none", function()
    assert.is_nil(torch.Tensor.type(3))
    assert.is_false(torch.Tensor.isTensor(3))
  end)

  it("selects from a vector whatever the dimension", function()
    assert.equal(5, torch.Tensor({ 4, 5 }):select(2, 2))
  end)
end)
