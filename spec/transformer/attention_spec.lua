-- Each size here takes another path on a GPU.
local each = require("spec.transformer.each")
local gt = require("gt")
local kernels = require("gtrun.base.kernels")
local reference = require("spec.transformer.reference")

local random = reference.random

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
