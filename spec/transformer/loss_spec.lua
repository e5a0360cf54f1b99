-- Each size here takes another path on a GPU.
local each = require("spec.transformer.each")
local gt = require("gt")
local kernels = require("gtrun.base.kernels")
local reference = require("spec.transformer.reference")

local random = reference.random

for _, size in ipairs({ { 1, 1 }, { 7, 13 }, { 5, 9001 }, { 1500, 40, true }, { 3, 130003, true } }) do
  local rows, classes = size[1], size[2]
  each(("cross-entropy of %dx%d in place"):format(rows, classes), size[3], function()
    local c = { x = random(rows, classes) * 2, labels = torch.LongTensor(rows):random(classes) }
    c.labels[1], c.loss = classes, 0
    if rows > 2 then
      c.labels[2], c.x[{ 1, 1 }] = -100, -math.huge
    end
    local counted = c.labels:gt(0):sum()
    c.dx = reference.softmax(c.x)
    for row, label in ipairs(c.labels:totable()) do
      if label > 0 then
        c.loss = c.loss - math.log(c.dx[{ row, label }]) / counted
        c.dx[{ row, label }] = c.dx[{ row, label }] - 1
      end
      c.dx[row]:mul(label > 0 and rows / counted or 0)
    end
    return c
  end, function(c, target, wide, place)
    local padded = place(torch.Tensor(rows, classes // 8 * 8 + 8):fill(7))
    local x, loss = padded:narrow(2, 1, classes):copy(c.x), wide()
    for _, gradient in ipairs({ false, true }) do
      kernels.logit_loss(loss, x, c.labels, -100, gradient)
      assert.all_close(c.loss, loss, math.min(target.tolerance, 2e-5))
      assert.all_close(gradient and c.dx or c.x, x, target.tolerance)
    end
    assert.equal(7 * rows, padded:select(2, classes + 1):sum())
  end)
end

each("rows added to rows that many name", true, function()
  local c = { rows = random(3000, 264) + 1, ids = torch.LongTensor(3000):random(900) }
  c.ids:narrow(1, 500, 1500):fill(7)
  c.sums = torch.ones(1000, 264):indexAdd(1, c.ids, c.rows, 0.5)
  return c
end, function(c, target, _, place)
  gt.setDeterministic(true)
  local sums = place(torch.ones(1000, 264)):indexAdd(1, c.ids, place(c.rows), 0.5)
  gt.setDeterministic(false)
  assert.all_close(c.sums[7], sums[7], target.tolerance)
  assert.all_close(c.sums:narrow(1, 8, 993), sums:narrow(1, 8, 993), target.tolerance)
end)
