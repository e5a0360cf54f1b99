local root = debug.getinfo(1, "S").source:match("^@(.*)spec/ops/")

describe("the case list", function()
  local covered = {}
  for _, family in ipairs({ "pointwise", "convert", "reduce", "random", "layers" }) do
    for _, case in ipairs(require("spec.cases." .. family)) do
      for _, row in ipairs(case.rows or {}) do
        covered[(family == "reduce" and "reductions " or "pointwise ") .. row] = true
      end
    end
  end

  for _, file in ipairs({ "pointwise", "reductions" }) do
    it(("has a case for each row of kernels/%s.def that Lua can call"):format(file), function()
      local rows, missing = 0, {}
      for line in io.lines(("%skernels/%s.def"):format(root, file)) do
        local id, name = line:match("^GT_[%u_]+%(([%w_]+), ([^,]+)")
        rows = rows + (id and 1 or 0)
        if id and name ~= '""' and not covered[file .. " " .. id] then
          missing[#missing + 1] = id
        end
      end
      assert.is_true(rows > 10)
      assert.equal("", table.concat(missing, " "), "rows with no case in spec/cases")
    end)
  end
end)
