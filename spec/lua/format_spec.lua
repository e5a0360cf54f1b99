local format = require("torch.format")

-- Anything with these few methods can be formatted, which lets the cases be plain tables.
local function tensorText(values)
  local sizes, count, level = {}, 1, values
  while type(level) == "table" and #level > 0 do
    sizes[#sizes + 1], count, level = #level, count * #level, level[1]
  end
  local function constant(value)
    return function()
      return value
    end
  end
  return format.tensor({
    __typename = "T",
    dim = constant(#sizes),
    nElement = constant(count),
    totable = constant(values),
    size = function(_, dim)
      return sizes[dim]
    end,
  })
end

describe("the text of a tensor", function()
  for name, case in pairs({
    ["whole numbers"] = { { -100.0, -0.0, 30.0 }, "-100\n   0\n  30" },
    ["fractions"] = { { 1.5, -333.125 }, "   1.5000\n-333.1250" },
    ["small numbers"] = { { 0.002, -0.004 }, "0.001 *\n 2.0000\n-4.0000" },
    ["large numbers"] = { { 123456.5, 234567.5 }, "100000 *\n 1.2346\n 2.3457" },
    ["a wide range"] = { { 0.00002, 4000 }, " 2.0000e-05\n 4.0000e+03" },
    ["the smallest integer"] = { { math.mininteger, 1 }, "-9.2234e+18\n 1.0000e+00" },
    ["denormals"] = { { 5e-324, 1e-323 }, " 4.9407e-324\n 9.8813e-324" },
    ["NaN and inf among fractions"] = { { 0 / 0, -1 / 0, 0.5 }, "    nan\n   -inf\n 0.5000" },
    ["nothing finite"] = { { -(0 / 0), 1 / 0 }, " nan\n inf" },
  }) do
    it("shows " .. name, function()
      assert.equal(("%s\n[T of size %d]\n"):format(case[2], #case[1]), tensorText(case[1]))
    end)
  end

  it("shows an empty tensor", function()
    assert.equal("[T with no dimension]\n", tensorText({}))
  end)

  it("wraps a wide matrix", function()
    local row = {}
    for i = 1, 11 do
      row[i] = 0.5
    end
    local first = "Columns 1 to 10\n" .. (" 0.5000"):rep(10, " ")
    assert.equal(first .. "\n\nColumns 11 to 11\n 0.5000\n[T of size 1x11]\n", tensorText({ row }))
  end)

  it("runs through the first index fastest", function()
    assert.equal(
      "(1,1,.,.) = \n  1\n\n(2,1,.,.) = \n  3\n\n(1,2,.,.) = \n  2\n\n(2,2,.,.) = \n  4\n"
        .. "[T of size 2x2x1x1]\n",
      tensorText({ { { { 1 } }, { { 2 } } }, { { { 3 } }, { { 4 } } } })
    )
  end)

  it("shows a storage as a column", function()
    local storage = { 0.5, 1.5, __typename = "S" }
    function storage.totable()
      return storage
    end
    assert.equal(" 0.5000\n 1.5000\n[S of size 2]\n", format.storage(storage))
  end)
end)
