-- Each size here takes another path on a GPU.
local each = require("spec.transformer.each")
local kernels = require("gtrun.base.kernels")
local reference = require("spec.transformer.reference")

local random = reference.random

for _, size in ipairs({
  { 3, 1 },
  { 70, 24 },
  { 5, 131 },
  { 9, 768 },
  { 3, 1600 },
  { 2, 6200 },
  { 3000, 96, true },
  { 700, 1001, true },
}) do
  local rows, columns = size[1], size[2]
  local centred = rows ~= 5
  each(("layer norm of %dx%d"):format(rows, columns), size[3], function()
    local c = {
      x = random(rows, columns),
      dy = random(rows, columns),
      weight = random(columns),
      bias = random(columns),
    }
    local standard, factors = reference.normalise(c.x, columns, centred, 0.01)
    local weights = c.weight:view(1, -1):expandAs(c.x)
    c.y = torch.cmul(standard, weights):add(c.bias:view(1, -1):expandAs(c.x))
    local slope = torch.cmul(c.dy, weights)
    local along = torch.cmul(slope, standard):mean(2):expandAs(slope)
    c.dx = slope
      - slope:mean(2):expandAs(slope) * (centred and 1 or 0)
      - torch.cmul(along, standard)
    c.dx:cmul(factors)
    c.dweight, c.dbias = torch.cmul(c.dy, standard):sum(1)[1] / 2 + 1, c.dy:sum(1)[1] / 2
    return c
  end, function(c, target, _, place)
    local x, weight, y, dx = place(c.x), place(c.weight), target.tensor(), target.tensor()
    local dweight, dbias = place(torch.ones(columns)), place(c.bias):zero()
    kernels.layer_norm(y, x, weight, place(c.bias), columns, centred, 0.01)
    kernels.layer_norm_grad(dx, x, place(c.dy), weight, dweight, dbias, columns, centred, 0.01, 0.5)
    for name, actual in pairs({ y = y, dx = dx, dweight = dweight, dbias = dbias }) do
      assert.all_close(c[name], actual, target.tolerance)
    end
  end)
end
