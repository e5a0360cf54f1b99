-- Each size here takes another path on a GPU.
local each = require("spec.transformer.each")
local kernels = require("gtrun.base.kernels")
local reference = require("spec.transformer.reference")

local random = reference.random

for _, size in ipairs({
  { 1, 8, 16 },
  { 3, 5, 7 },
  { 40, 16, 24 },
  { 520, 512, 1024, true },
  { 520, 512, 1001, true },
}) do
  local rows, inputs, outputs = table.unpack(size)
  each(("products with endings of %dx%d to %d"):format(rows, inputs, outputs), size[4], function()
    local c = {
      x = random(1, rows, inputs),
      raw = random(1, rows, inputs),
      dy = random(1, rows, outputs),
      weight = random(outputs, inputs) / 8,
      bias = random(outputs),
    }
    c.y = reference.linear(c, c.x)
    local function rise(step)
      return reference.gelu(c.raw + step) - reference.gelu(c.raw - step)
    end
    c.dx = (rise(1e-3) * 8 - rise(2e-3)):div(12e-3):cmul(c.dy[1] * c.weight)
    return c
  end, function(c, target, _, place)
    local x, weight, bias, y, raw =
      place(c.x), place(c.weight), place(c.bias), target.tensor(), target.tensor()
    kernels.dense(y, x, weight, bias, place(c.dy))
    assert.all_close(c.y + c.dy, y, target.tolerance)
    kernels.dense_gelu(y, raw, x, weight, bias)
    assert.all_close(c.y, raw, target.tolerance)
    assert.all_close(reference.gelu(c.y), y, target.tolerance)
    kernels.dense_gelu(y, raw, x, weight, nil)
    assert.all_close(
      reference.gelu(reference.linear({ weight = c.weight }, c.x)),
      y,
      target.tolerance
    )
    kernels.dense_grad_input(y, x, place(c.dy), weight, place(c.raw))
    assert.all_close(c.dx, y, target.tolerance)
  end)
end
