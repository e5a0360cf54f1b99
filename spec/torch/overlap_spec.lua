local support = require("spec.support")

describe("overlapping operands", function()
  for _, target in ipairs(support.targets("all")) do
    it("give what separate ones would on " .. target.name, function()
      local t = target.tensor({ 1, 2, 3, 4, 5 })
      t:narrow(1, 2, 4):add(t:narrow(1, 1, 4))
      assert.all_close({ 1, 3, 5, 7, 9 }, t)
      local m = target.tensor({ { 1, 2 }, { 3, 4 } })
      assert.all_close({ { 1, 3 }, { 2, 4 } }, m:copy(m:t()))
      assert.all_close({ { 7, 15 }, { 10, 22 } }, m:mm(m, m))
    end)

    it("are refused in a result that repeats elements on " .. target.name, function()
      local row = target.tensor({ { 1, 2, 3 } })
      assert.error_matches(function()
        row:expand(8, 3):add(row:repeatTensor(8, 1))
      end, "overlap")
      assert.all_close({ { 1, 2, 3 } }, row)
    end)

    it("update an expanded tensor as cutorch does, or not at all, on " .. target.name, function()
      local row = target.tensor({ { 1, 2, 3 } })
      local ok, problem = pcall(row.mul, row:expand(2, 3), 2)
      if target.type:find("Cuda") then
        row:expand(2, 3):maskedFill(target.tensor({ { 1, 0, 1 }, { 0, 0, 1 } }):gt(0), 9)
        assert.all_close({ { 2, 4, 9 } }, row)
      else
        assert.matches("overlap", not ok and problem)
        assert.all_close({ { 1, 2, 3 } }, row)
      end
    end)
  end
end)
