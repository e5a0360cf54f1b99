-- Products of a few vectors with a large matrix, which have kernels of their own.
local each = require("spec.transformer.each")
local kernels = require("gtrun.base.kernels")
local reference = require("spec.transformer.reference")

local random = reference.random

-- Vectors, and the matrix's rows and columns.
for _, size in ipairs({
  { 1, 259, 264 },
  { 3, 130, 141 },
  { 11, 131, 130 },
  { 2, 301, 2312, true },
  { 2, 1027, 1000, true },
  { 1, 1099, 8200, true },
}) do
  local count, rows, columns, large = table.unpack(size)
  each(("%d vectors times a %dx%d matrix"):format(count, rows, columns), large, function()
    local c = { x = random(count, columns), bias = random(rows), old = random(count, rows) }
    c.wider = random(rows, columns + 8) / 8
    c.product = c.x * c.wider:narrow(2, 1, columns):t()
    return c
  end, function(c, target, _, place)
    local x, weight, y = place(c.x), place(c.wider):narrow(2, 1, columns), target.tensor()
    kernels.dense(y, x, weight, place(c.bias))
    assert.all_close(c.product + c.bias:repeatTensor(count, 1), y, target.tolerance)
    local added = place(c.old):addmm(-2, x, weight:t())
    assert.all_close(c.old - c.product * 2, added, target.tolerance)
    assert.all_close(c.product:t(), weight * x:t(), target.tolerance)
    assert.all_close(c.product[1], weight * x[1], target.tolerance)
  end)
end

each("the extremes of a few long rows", false, function()
  local x = random(3, 9001)
  x[{ 1, 7000 }], x[{ 1, 8000 }], x[{ 2, 1 }], x[{ 2, 9001 }] = 5, 5, -5, 5
  x[{ 3, 10 }], x[{ 3, 5000 }], x[{ 3, 9000 }] = 5, 0 / 0, 0 / 0
  return x
end, function(c, _, _, place)
  local values, places = place(c):max(2)
  assert.all_close({ { 5 }, { 5 }, { 0 / 0 } }, values)
  assert.all_close({ { 7000 }, { 9001 }, { 5000 } }, places)
  assert.all_close({ { 1, 5000 } }, select(2, place(c:narrow(1, 2, 2):t()):min(1)))
end)
