local core = require("gtrun.core")
local counted = require("spec.support.counted")
local gt = require("gt")
local support = require("spec.support")

local ops = core.nn

-- Runs body(turn) until it has settled, and counts 18 more turns, each a segment or several.
local function steady(body)
  local function turns(first, last)
    for turn = first, last do
      body(turn)
      gt.flush()
    end
  end
  turns(1, 6)
  return counted(function()
    turns(7, 24)
  end)
end

local function ones(...)
  return torch.CudaTensor(...):fill(1)
end

local function convolve(y, x, weight)
  return ops.conv(y, x, weight, nil, 3, 3, 1, 1, 1, 1, 1, 1, 1)
end

-- Ops that span much memory, though they touch little of it, and then some products.
local function largeWork(products)
  local far, y, weight = torch.CudaTensor(2, 1 << 24):select(2, 1):fill(1), ones(8, 8), ones(8, 8)
  return function()
    for _ = 1, 6 do
      far:neg()
    end
    for _ = 1, products do
      ops.linear(y, weight, weight)
    end
    gt.flush()
  end
end

describe("the queue", function()
  if not support.onGpu then
    pending("on a GPU")
  end

  it("fuses a chain, and the reduction after it, into one launch", function()
    local a, b, sum = ones(1000), ones(1000), nil
    local counts = counted(function()
      sum = a:add(1):mul(3):add(b):cmul(b):sqrt():pow(2):sum()
    end)
    assert.near(7000, sum, 0.1)
    assert.same({ 7, 7, 1 }, { counts.ops, counts.fusedOps, counts.launches })
  end)

  it("does not fuse ops whose operands overlap at a shift", function()
    local a, b = torch.range(1, 5001):cuda(), ones(5000)
    local counts = counted(function()
      a:narrow(1, 1, 5000):mul(2)
      b:copy(a:narrow(1, 2, 5000))
    end)
    assert.equal(2, counts.launches)
    assert.all_close(torch.range(4, 10000, 2), b:narrow(1, 1, 4999))
  end)

  it("starts an idle device early on large work, and a busy one as usual", function()
    local work = largeWork(1)
    require("cutorch").synchronize()
    assert.same({ 2, 1 }, { counted(work).segments, counted(work).segments })
  end)

  it("starts it again when it would run out of work, until it has enough in hand", function()
    local y, weight = ones(8, 8), ones(8, 8)
    local function segmentsWith(span)
      local far = torch.CudaTensor(2, span // 4):select(2, 1):fill(1)
      require("cutorch").synchronize()
      return counted(function()
        for _ = 1, 4 do
          for _ = 1, 12 do
            y:neg()
          end
          far:neg():neg()
          ops.linear(y, weight, weight)
        end
        gt.flush()
      end).segments
    end
    assert.same(
      { 1, 4, 2 },
      { segmentsWith(1 << 20), segmentsWith(32 << 20), segmentsWith(256 << 20) }
    )
  end)

  it("writes a product that is only copied straight to its place", function()
    local a, b, all = ones(16, 32), ones(32, 24), ones(3, 16, 24)
    local counts = counted(function()
      local product = torch.mm(a, b)
      all[2]:copy(product)
      core.spend(product)
    end)
    assert.equal(1, counts.launches)
    assert.same({ 384, 384 * 32, 384 }, all:view(3, -1):sum(2):view(3):totable())
  end)

  it("keeps its later cuts, and their graphs, when it starts early", function()
    local work = largeWork(100)
    steady(work)
    require("cutorch").synchronize()
    local counts = counted(work)
    assert.same({ 3, 1 }, { counts.segments, counts.replayedSegments })
  end)

  it("obeys its switches", function()
    local a, b = ones(10), ones(20)
    local function body()
      a:add(1):mul(0.5)
      b:neg()
    end
    for switch, expected in pairs({
      setQueue = { 54, 54, 0 },
      setFusion = { 18, 54, 18 },
      setReplay = { 18, 36, 0 },
    }) do
      gt[switch](false)
      local counts = steady(body)
      gt[switch](true)
      assert.same(expected, { counts.segments, counts.launches, counts.replayedSegments })
    end
  end)

  it("keeps images channels-last from one convolution to the next", function()
    local x, weight, y, z = ones(2, 8, 4, 4), ones(8, 8, 3, 3), ones(1), ones(1)
    local counts = counted(function()
      convolve(z, ops.relu(y, convolve(y, x, weight)):mul(0.5), weight)
    end)
    assert.equal(0, counts.conversions)
    assert.near(8 * 4 * (4 + 6 + 6 + 9), z:float()[{ 1, 1, 1, 1 }], 0.1)
    assert.equal(
      1,
      counted(function()
        y:select(2, 1):neg()
      end).conversions
    )
  end)

  it("permutes and reduces images as they are held", function()
    local conv = nn.SpatialConvolution(8, 12, 3, 3, 1, 1, 1, 1)
    local x = torch.randn(3, 8, 5, 6)
    local function uses(y)
      local last = y:permute(1, 3, 4, 2):contiguous()
      local results = { last, y:view(3, 12, 30):transpose(2, 3):contiguous(), y:sum(4):mean(3) }
      results[4] = last:permute(1, 4, 2, 3):contiguous():add(y)
      results[5] = y:view(3, 12, 30):norm(2, 3)
      for dim = 1, 4 do
        results[5 + dim] = y:sum(dim)
      end
      return results
    end
    local expected, y, actual = uses(conv:forward(x)), conv:cuda():forward(x:cuda())
    assert.equal(
      0,
      counted(function()
        actual = uses(y)
      end).conversions
    )
    for i, result in ipairs(actual) do
      assert.all_close(expected[i], result, 1e-5)
    end
  end)

  it("folds zero() into the accumulation that follows, across a launch", function()
    local sum, a = ones(16, 16), ones(16, 16)
    local counts = counted(function()
      sum:zero()
      gt.flush()
      sum:addmm(a, a)
    end)
    assert.equal(1, counts.ops)
    assert.equal(16 * 256, sum:sum())
  end)
end)

describe("a repeated segment", function()
  local function assertReplayed(counts, segments)
    assert.same(
      { segments, segments, 0 },
      { counts.segments, counts.replayedSegments, counts.graphs }
    )
  end

  it("replays with scalars that change", function()
    local a, b = ones(10), ones(20)
    assertReplayed(
      steady(function(turn)
        a:add(turn)
        b:fill(1 / turn)
      end),
      18
    )
    assert.all_close({ 301, 1 / 24 }, { a[1], b[1] }, 1e-7)
  end)

  it("replays on both sides of a host read", function()
    local a, b, sums = ones(10), ones(20), {}
    assertReplayed(
      steady(function(turn)
        b:add(1)
        sums[turn] = a:add(1):sum()
        a:mul(1)
        b:mul(1)
      end),
      36
    )
    assert.same({ 240, 250 }, { sums[23], sums[24] })
  end)

  it("replays with new random draws", function()
    local mask, total = ones(1000), ones(1000, 2)
    torch.manualSeed(1)
    assertReplayed(
      steady(function()
        total:add(mask:bernoulli(0.5):view(-1, 1):expandAs(total))
      end),
      18
    )
    assert.near(6, total:var(), 1.5) -- one mask, drawn 24 times, would give 144
  end)

  it("replays with temporaries, whether or not they are collected", function()
    local a, b, kept = ones(10), ones(20), {}
    assertReplayed(
      steady(function(turn)
        kept[turn % 7] = (a * turn + 1):clone()
        b:add(b * 0 + 1)
        collectgarbage(turn % 5 == 0 and "collect" or "count")
      end),
      18
    )
    assert.all_close({ 25, 24, 25 }, { kept[3][1], kept[2][1], b[1] })
  end)

  it("replays with a batch that slides along a data set", function()
    local data = torch.range(1, 24):view(24, 1):expand(24, 64):cuda()
    local batch, weight, y, total = ones(8, 8), ones(8, 8), ones(8, 8), ones(8, 8)
    assertReplayed(
      steady(function(turn)
        total:add(ops.linear(y, batch:copy(data[turn]), weight))
      end),
      18
    )
    assert.equal(1 + 8 * 300, total[8][8])
  end)

  it("replays again after a smaller batch", function()
    local a, b = ones(32), ones(7)
    assertReplayed(
      steady(function(turn)
        a:resize(turn % 2 == 0 and 12 or 32):add(1)
        b:neg()
      end),
      18
    )
    assert.same({ 25, 13 }, { a:storage()[1], a:storage()[32] })
  end)
end)

describe("what the queue holds", function()
  local a, b = ones(4000), ones(3)
  local function visit(first, last)
    return counted(function()
      for size = first, last do
        a:narrow(1, 1, 4 * size):neg()
        b:neg()
        gt.flush()
      end
    end)
  end

  it("is enough for 200 different segments, and no more than a bounded number", function()
    visit(1, 200)
    visit(1, 200)
    assert.same({ 200, 0 }, { visit(1, 200).replayedSegments, visit(1, 200).graphs })
    visit(201, 1000)
    assert.equal(0, visit(1, 100).replayedSegments)
  end)

  it("is launched after a bounded number of ops", function()
    gt.flush()
    local before = gt.counts().ops
    for _ = 1, 1000 do
      b:neg()
    end
    assert.is_true(gt.counts().ops - before >= 1000 - 256)
  end)

  it("takes no more memory as batch sizes keep changing", function()
    local x, y, weight = ones(1), ones(1), ones(16, 16)
    local function held()
      for turn = 1, 200 do
        ops.linear(y, x:resize(turn % 20 + 1, 16):fill(1), weight):add(y * 2):sum()
      end
      collectgarbage()
      return (gt.memory())
    end
    assert.equal(held(), held())
  end)
end)
