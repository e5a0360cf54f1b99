-- Reductions along the middle of tensors that are large enough for a GPU to take them in vectors.

local support = require("spec.support")

describe("a large reduction along an inner dimension", function()
  for _, target in ipairs(support.targets()) do
    it("is right on " .. target.name, function()
      torch.manualSeed(1)
      for _, size in ipairs({ { 3, 1501, 72 }, { 700, 7, 64 }, { 2, 22003, 6 } }) do
        local x = torch.Tensor(table.unpack(size)):random(-1, 1)
        local own = x:type(target.type)
        assert.all_close(x:sum(2), own:sum(2), target.tolerance)
        assert.all_close(x:norm(2, 2), own:norm(2, 2), target.tolerance)
      end
    end)
  end
end)
