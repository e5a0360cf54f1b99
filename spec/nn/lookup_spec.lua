local harness = require("spec.nn.harness")

harness.layer("nn.LookupTable", {
  layer = nn.LookupTable(5, 3),
  input = torch.DoubleTensor({ { 2, 5, 2 }, { 1, 2, 4 } }),
  ids = true,
  reference = function(ids, layer)
    return harness.tabulate({ 2, 3, 3 }, function(i, j, k)
      return layer.weight[ids[i][j]][k]
    end)
  end,
})

describe("nn.LookupTable", function()
  for _, class in ipairs({ "torch.DoubleTensor", "torch.CudaTensor" }) do
    it("skips padding, scales by frequency and limits norms in a " .. class, function()
      local layer = nn.LookupTable(3, 2, 2, 1):scaleGradByFreq():type(class)
      layer.weight:copy(torch.Tensor({ { 3, 4 }, { 0.3, 0.4 }, { 6, 8 } }))
      local ids = torch.LongTensor({ 1, 2, 1 })
      assert.all_close({ { 0.6, 0.8 }, { 0.3, 0.4 }, { 0.6, 0.8 } }, layer:forward(ids), 1e-6)
      assert.all_close({ 6, 8 }, layer.weight[3])
      layer:backward(ids, torch.range(1, 6):view(3, 2):type(class))
      assert.all_close({ { 3, 4 }, { 0, 0 }, { 0, 0 } }, layer.gradWeight)
    end)
  end
end)
