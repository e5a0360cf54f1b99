-- nn.SparseLinear against nn.Linear, and nn.Kmeans.

local support = require("spec.support")

for _, target in ipairs(support.targets()) do
  describe("nn.SparseLinear on " .. target.name, function()
    local ROWS = { { { 4, 2 }, { 1, -1 }, { 4, 0.5 } }, { { 2, 3 }, { 0, 0 }, { 0, 0 } } }
    local DENSE = { { -1, 0, 0, 2.5 }, { 0, 3, 0, 0 } }

    for form, make in pairs({
      ["a table"] = function()
        return { target.tensor(ROWS[1]), target.tensor({ ROWS[2][1] }) }
      end,
      ["one padded tensor"] = function()
        return target.tensor(ROWS)
      end,
    }) do
      it("agrees with nn.Linear on " .. form, function()
        local sparse = nn.SparseLinear(4, 3, true):type(target.type)
        local dense = nn.Linear(4, 3):type(target.type)
        sparse.weight:copy(dense.weight)
        sparse.bias:copy(dense.bias)
        local x, gradOutput = target.tensor(DENSE), target.tensor({ { 1, 2, 3 }, { -1, 0, 2 } })
        assert.all_close(dense:forward(x), sparse:forward(make()), target.tolerance)
        local gradInput = sparse:backward(make(), gradOutput, 0.5)
        local expected = dense:backward(x, gradOutput, 0.5)
        assert.all_close(expected[2], gradInput[2]:select(2, 2), target.tolerance)
        assert.same({ 1, 2, 3, 4 }, gradInput[2]:select(2, 1):totable())
        assert.all_close(dense.gradWeight, sparse.gradWeight, target.tolerance)
        assert.all_close(dense.gradBias, sparse.gradBias, target.tolerance)
        assert.all_close(dense.output[1], sparse:forward(make()[1]), target.tolerance)
      end)
    end

    it("names an index out of range", function()
      assert.error_matches(function()
        nn.SparseLinear(4, 3):type(target.type):forward(target.tensor({ { 5, 1 } }))
      end, "from 1 to 4, got 5")
    end)
  end)

  describe("nn.Kmeans on " .. target.name, function()
    it("moves each centre to the mean of its samples", function()
      local layer = nn.Kmeans(3, 2):type(target.type)
      local x = target.tensor({ { 1, 0 }, { 9, 8 }, { 3, 0 } })
      layer.weight:copy(target.tensor({ { 0, 0 }, { 10, 10 }, { -50, 0 } }))
      assert.same({ 1, 2, 1 }, layer:forward(x):totable())
      assert.equal(15, layer.loss)
      layer:backward(x, layer.output)
      layer:updateParameters(1)
      assert.all_close({ { 2, 0 }, { 9, 8 }, { -50, 0 } }, layer.weight, target.tolerance)
      layer:initKmeansPlus(x, 1)
      layer:forward(x)
      assert.equal(0, layer.loss)
    end)
  end)
end
