-- Each size here takes another path on a GPU.
local gt = require("gt")
local kernels = require("gt.kernels")
local reference = require("spec.transformer.reference")
local support = require("spec.support")

local random = reference.random

-- Runs `check` on each target with what `prepare` gives. Large cases are for a GPU's kernels.
local function each(name, large, prepare, check)
  local case
  describe(name, function()
    for _, target in ipairs(support.targets()) do
      if not large or support.onGpu and target.cuda then
        it("on " .. target.name, function()
          case = case or prepare()
          local wide = target.kind == "Double" and target.type
            or target.cuda and "torch.CudaTensor"
            or "torch.FloatTensor"
          -- A target's tensors, at an address that is aligned and at one that is not.
          for offset = 0, 1 do
            check(case, target, torch.getmetatable(wide).new, function(values)
              local room = target.tensor(values:nElement() + offset)
              return room:narrow(1, 1 + offset, values:nElement()):viewAs(values):copy(values)
            end)
          end
        end)
      end
    end
  end)
end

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
      addend = random(rows, columns),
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
    c.dx:cmul(factors):add(c.addend)
    c.dweight, c.dbias = torch.cmul(c.dy, standard):sum(1)[1] / 2 + 1, c.dy:sum(1)[1] / 2
    return c
  end, function(c, target, _, place)
    local x, weight, y, dx = place(c.x), place(c.weight), target.tensor(), target.tensor()
    local dweight, dbias = place(torch.ones(columns)), place(c.bias):zero()
    kernels.layer_norm(y, x, weight, place(c.bias), columns, centred, 0.01)
    kernels.layer_norm_grad(
      dx,
      x,
      place(c.dy),
      weight,
      place(c.addend),
      dweight,
      dbias,
      columns,
      centred,
      0.01,
      0.5
    )
    for name, actual in pairs({ y = y, dx = dx, dweight = dweight, dbias = dbias }) do
      assert.all_close(c[name], actual, target.tolerance)
    end
  end)
end

-- Samples, positions, heads, a head's size, whether it is causal, whether it is large.
for _, size in ipairs({
  { 2, 1, 2, 3, true },
  { 2, 70, 2, 20, true },
  { 1, 67, 1, 8, false },
  { 1, 19, 1, 200, true },
  { 2, 256, 3, 64, true, true },
  { 3, 203, 2, 128, false, true },
  { 4, 333, 2, 32, true, true },
}) do
  local batch, length, heads, depth, causal, large = table.unpack(size)
  local width = heads * depth
  local name = ("attention of %dx%d with %d heads of %d"):format(batch, length, heads, depth)
  each(name, large, function()
    local c = { qkv = random(batch, length, 3 * width), dy = random(batch, length, width) }
    c.y, c.dqkv = reference.attend(c.qkv, heads, causal, c.dy)
    return c
  end, function(c, target, wide, place)
    local qkv, y, dqkv, sums = place(c.qkv), target.tensor(), target.tensor(), wide()
    for _, repeatable in ipairs({ true, false }) do
      gt.setDeterministic(repeatable)
      kernels.attention(y, sums, qkv, nil, heads, causal)
      kernels.attention_grad(dqkv, sums, qkv, y, place(c.dy), heads, causal)
      assert.all_close(c.y, y, target.tolerance)
      assert.all_close(c.dqkv, dqkv, target.tolerance)
    end
    local cache, past = place(torch.zeros(batch, length + 2, 2 * width):fill(0 / 0)), 0
    for _, count in ipairs(causal and length > 3 and { length - 3, 1, 2 } or { length }) do
      kernels.attention(y, nil, qkv:narrow(2, past + 1, count), cache, heads, causal, past)
      assert.all_close(c.y:narrow(2, past + 1, count), y, target.tolerance)
      past = past + count
    end
  end)
end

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
