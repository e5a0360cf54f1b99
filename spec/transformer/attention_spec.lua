-- The attention op against plain maths. Each case here takes another path on a GPU.
local attending = require("gt.nn.attending")
local each = require("spec.transformer.each")
local gt = require("gt")
local kernels = require("gtrun.base.kernels")
local reference = require("spec.transformer.reference")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

local random = reference.random

-- The first sample is padded on the left and the others on the right.
local function paddingMask(batch, keys)
  local mask = torch.ones(batch, keys)
  mask[1]:narrow(1, 1, keys // 3):zero()
  mask:narrow(1, 2, batch - 1):narrow(2, keys - keys // 4, keys // 4 + 1):zero()
  return mask
end

local function prepare(o)
  local batch, queries, heads, depth = table.unpack(o)
  local keys, keyHeads = o.keys or queries, o.keyHeads or heads
  local c = {
    q = random(batch, queries, heads, depth),
    k = random(batch, keys, keyHeads, depth),
    v = random(batch, keys, keyHeads, depth),
    dy = random(batch, queries, heads, depth),
    options = { causal = o.causal, window = o.window, scale = o.scale },
  }
  if o.negative then -- every score is near -120
    c.q:div(4):add(3.875):mul(32):round():div(32)
    c.k:div(4):add(-3.875):mul(32):round():div(32)
  end
  c.options.mask = o.mask and paddingMask(batch, keys)
  c.options.bias = o.bias and random(table.unpack(o.bias))
  c.want = reference.attend(c.q, c.k, c.v, c.options, c.dy)
  for dim = 1, o.bias and 4 or 0 do
    c.want.dscores = o.bias[dim] == 1 and c.want.dscores:sum(dim) or c.want.dscores
  end
  for _, tensors in ipairs(o.copies and { c, c.want } or {}) do
    for name, tensor in pairs(tensors) do
      tensors[name] = torch.isTensor(tensor) and tensor:float():repeatTensor(o.copies, 1, 1, 1)
        or tensor
    end
  end
  return c
end

local function describeCase(o)
  local words = {}
  for name, value in pairs(o) do
    words[#words + 1] = type(name) == "string"
        and name ~= "large"
        and name .. (tonumber(value) and " " .. value or "")
      or nil
  end
  table.sort(words)
  return ("attention of %dx%d with %d heads of %d "):format(table.unpack(o))
    .. table.concat(words, ", ")
end

-- Samples, queries, heads and a head's size, and then the options.
for _, o in ipairs({
  { 2, 1, 2, 3, causal = true },
  { 2, 70, 2, 20, causal = true },
  { 1, 19, 1, 200, causal = true },
  { 1, 67, 1, 8 },
  { 2, 70, 4, 8, keyHeads = 2, causal = true, mask = true, scale = 0.2 },
  { 1, 140, 2, 8, keyHeads = 1, causal = true, window = 5 },
  { 1, 75, 1, 8, window = 4 },
  { 2, 9, 2, 8, keys = 67, mask = true, bias = { 1, 2, 9, 67 } },
  { 1, 70, 1, 8, keys = 3, causal = true },
  { 2, 5, 2, 8, keys = 11, causal = true, window = 2, bias = { 2, 1, 1, 11 } },
  { 2, 256, 3, 64, causal = true, large = true },
  { 3, 203, 2, 128, large = true },
  { 2, 333, 6, 80, keyHeads = 2, causal = true, window = 100, mask = true, large = true },
  { 2, 192, 4, 64, negative = true, large = true },
  { 2, 197, 4, 64, negative = true, large = true },
  -- cuDNN takes these: whole tiles, and padded lengths, of which the last two share a plan.
  { 1, 1024, 8, 64, keyHeads = 2, causal = true, copies = 4, large = "16 bits" },
  { 2, 192, 4, 64, negative = true, copies = 120, large = "16 bits" },
  { 1, 250, 4, 64, keyHeads = 2, negative = true, copies = 240, large = "16 bits" },
  { 2, 197, 4, 64, keyHeads = 2, negative = true, copies = 120, large = "16 bits" },
}) do
  each(describeCase(o), o.large, function()
    return prepare(o)
  end, function(c, target, wide, place)
    -- With a large offset in the keys, the queries' gradient is a small difference of large terms.
    local tolerance = target.tolerance * (o.negative and 4 or 1)
    local q, k, v, options = place(c.q), place(c.k), place(c.v), c.options
    local y, dq, dk, dv = target.tensor(), target.tensor(), target.tensor(), target.tensor()
    local dbias = o.bias and wide()
    for _, repeatable in ipairs(support.onGpu and { true, false } or { false }) do
      gt.setDeterministic(repeatable)
      local saved = attending.forward(y, q, k, v, options)
      attending.backward(saved, dq, dk, dv, q, k, v, y, place(c.dy), dbias)
      for name, got in pairs({ y = y, dq = dq, dk = dk, dv = dv, dscores = dbias }) do
        local want = c.want[name]
        local worst = (got:typeAs(want) - want):abs():max() / math.max(1, want:norm(math.huge))
        assert.is_true(worst <= tolerance, ("%s is off by %g"):format(name, worst))
      end
    end
  end)
end

for _, o in ipairs({
  { 2, 30, 4, 8, keyHeads = 2, causal = true, mask = true },
  { 1, 30, 1, 6, causal = true, window = 7 },
  { 2, 900, 4, 64, keyHeads = 2, causal = true, mask = true, large = true },
  { 1, 900, 2, 128, causal = true, window = 450, large = true },
}) do
  each("cached " .. describeCase(o), o.large, function()
    return prepare(o)
  end, function(c, target, wide, place)
    local batch, length, keyHeads = o[1], o[2], c.k:size(3)
    local cache = place(torch.zeros(batch, length + 2, 2 * keyHeads, o[4]):fill(0 / 0))
    local keys, values = table.unpack(cache:chunk(2, 3))
    local hidden = o.mask and wide(batch, 1, 1, length + 2):zero()
    if hidden then
      attending.hide(hidden:narrow(4, 1, length), c.options.mask)
    end
    local y, q, pairs, past = target.tensor(), place(c.q), place(torch.cat(c.k, c.v, 3)), 0
    for _, count in ipairs({ 1, length - 13, 9, 1, 2 }) do
      local used = torch[target.cuda and "CudaLongTensor" or "LongTensor"]({ past + count })
      kernels.append(cache, pairs:narrow(2, past + 1, count), used)
      local query, scale = q:narrow(2, past + 1, count), o[4] ^ -0.5
      kernels.attention(y, nil, query, keys, values, hidden, true, o.window or 0, scale, 0, used)
      assert.all_close(c.want.y:narrow(2, past + 1, count), y, target.tolerance)
      past = past + count
    end
  end)
end

describe("attention", function()
  for _, target in ipairs(support.targets()) do
    it("drops the same weights forward and backward on " .. target.name, function()
      local function attend(q, k, v)
        torch.manualSeed(4)
        if target.cuda then
          require("cutorch").manualSeed(4)
        end
        local y = target.tensor()
        return y, attending.forward(y, q, k, v, { dropout = 0.25 })
      end
      -- Equal weights, and values that pick out one key each, show which are kept.
      local zeros = target.tensor(2, 72, 2, 72):zero()
      local picks = target.tensor(torch.eye(72):view(1, 72, 1, 72):expand(2, 72, 2, 72))
      local kept = attend(zeros, zeros, picks):double():gt(0):double():transpose(2, 3)
      assert.near(0.75, kept:mean(), 0.01)
      for dim = 1, 4 do -- neighbours along every dimension are independent
        local count = kept:size(dim) - 1
        assert.near(
          0.5625,
          torch.cmul(kept:narrow(dim, 1, count), kept:narrow(dim, 2, count)):mean(),
          0.02
        )
      end
      local c = prepare({ 2, 72, 2, 8 })
      local want = reference.attend(c.q, c.k, c.v, { kept = kept / 0.75 }, c.dy)
      local q, k, v = target.tensor(c.q), target.tensor(c.k), target.tensor(c.v)
      local y, saved = attend(q, k, v)
      local got = { y = y, dq = q.new(), dk = q.new(), dv = q.new() }
      attending.backward(saved, got.dq, got.dk, got.dv, q, k, v, y, target.tensor(c.dy))
      for name, tensor in pairs(got) do
        assert.all_close(want[name], tensor, target.tolerance)
      end
      local again = target.tensor()
      attending.forward(again, q, k, v, { dropout = 0.25 })
      assert.is_false(again:equal(y))
    end)

    it("takes any strides on " .. target.name, function()
      local c = prepare({ 2, 5, 3, 8, causal = true })
      for dim = 1, 4 do
        local function turned(values)
          return target.tensor(values:transpose(dim, 3)):transpose(dim, 3)
        end
        local q, k, v = turned(c.q), turned(c.k), turned(c.v)
        local got = { y = turned(c.q), dq = turned(c.q), dk = turned(c.k), dv = turned(c.v) }
        local saved = attending.forward(got.y, q, k, v, c.options)
        attending.backward(saved, got.dq, got.dk, got.dv, q, k, v, got.y, turned(c.dy))
        for name, tensor in pairs(got) do
          assert.all_close(c.want[name], tensor, target.tolerance)
        end
      end
    end)
  end

  it("keeps from cuDNN the cases that its version gets wrong", function()
    if not pcall(require("gtrun.core").cuda.libraries) then
      return pending("built without CUDA")
    end
    local trusts = require("spec.cards").trusts_attention
    for _, version in ipairs({ 90000, 90501, 91000, 91001 }) do
      assert.is_false(trusts(version, 90, false) or trusts(version, 90, true))
    end
    assert.same({ true, false }, { trusts(90600, 90, false), trusts(90901, 90, true) })
    assert.same({ true, false }, { trusts(91002, 86, false), trusts(91002, 86, true) })
    assert.same({ true, false }, { trusts(91400, 90, true), trusts(91400, 75, false) })
  end)

  it("names what is wrong", function()
    local q, y = torch.zeros(2, 3, 4, 5), torch.Tensor()
    local function attend(k, v, options)
      attending.forward(y, q, k, v, options or {})
    end
    refuses("heads that divide theirs, got 2x3x3x5", attend, q:narrow(3, 1, 3), q:narrow(3, 1, 3))
    refuses("expected values of size 2x3x4x5, got 2x2x4x5", attend, q, q:narrow(2, 1, 2))
    refuses("expected a 2x3 mask, got a 3x2", attend, q, q, { mask = torch.ones(3, 2) })
    refuses("a bias of size 2x4x3x3, got 1x1x3x2", attend, q, q, { bias = torch.ones(3, 2) })
    refuses("of four dimensions", attend, q[1], q[1])
    local wide = torch.zeros(1, 1, 1, 513)
    refuses("heads of up to 512 features", attending.forward, y, wide, wide, wide, {})
  end)
end)
