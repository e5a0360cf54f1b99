-- The caching allocator, over a made-up device.
local pool = require("spec.pool")

local MIB, GIB = 1 << 20, 1 << 30
local PAGE = 2 * MIB

local live = {} -- block -> { address, bytes }

local function take(bytes, stream)
  local block, address = pool.take(bytes, stream)
  if block then
    live[block] = { address, bytes }
  end
  return block, address
end

local function free(block, shared)
  live[block] = nil
  pool.free(block, shared)
end

local function freeAll()
  for block in pairs(live) do
    free(block)
  end
end

-- Allocates and frees at random, the same for each seed, and returns the addresses.
local function churn(seed, turns, slots, largest)
  math.randomseed(seed)
  local held, addresses = {}, {}
  for turn = 1, turns do
    local slot, bytes = math.random(slots), math.random(largest >> math.random(0, 1) * 10)
    if held[slot] then
      free(held[slot])
    end
    held[slot], addresses[turn] = take(bytes)
    assert.is_truthy(held[slot])
  end
  return addresses
end

local function assertApart()
  local spans = {}
  for _, span in pairs(live) do
    spans[#spans + 1] = span
  end
  table.sort(spans, function(a, b)
    return a[1] < b[1]
  end)
  for i, span in ipairs(spans) do
    assert.equal(0, span[1] % 512)
    assert.is_true(i == #spans or span[1] + span[2] <= spans[i + 1][1])
  end
end

describe("the pool", function()
  after_each(freeAll)
  teardown(function()
    pool.open(GIB, GIB, PAGE) -- which closes the last
  end)

  for name, page in pairs({ ["with pages"] = PAGE, ["without pages"] = 0 }) do
    it(name .. " keeps blocks apart, and gives all back", function()
      pool.open(64 * GIB, 64 * GIB, page)
      churn(1, 3000, 200, 40 * MIB)
      assertApart()
      pool.trim()
      churn(2, 300, 50, 40 * MIB)
      assertApart()
      freeAll()
      pool.trim()
      assert.equal(0, (pool.state()))
    end)

    it(name .. " cuts small blocks out of a large one, and joins them again", function()
      pool.open(GIB, GIB, page)
      free((take(GIB)))
      for _ = 1, 16 do
        assert.is_truthy(take(64 * MIB))
      end
      freeAll()
      assert.is_truthy(take(GIB))
      assert.same({ GIB, 0, 0 }, { pool.state() })
    end)

    it(name .. " stays under its ceiling on a device that spills", function()
      pool.open(4 * GIB, GIB, page, true)
      pool.trim()
      assert.is_truthy(take(GIB // 2))
      assert.is_nil((take(GIB // 2 + MIB)))
    end)
  end

  it(
    "gives a loop the same addresses on every turn, however it has grown or been trimmed",
    function()
      pool.open(64 * GIB, 64 * GIB, PAGE)
      take(100 * MIB)
      local weights = live
      local function step(seed)
        live = {}
        local addresses = churn(seed, 500, 60, 200 * MIB)
        freeAll()
        live = weights
        return addresses
      end
      local first = step(3)
      assert.same(first, step(3))
      step(4)
      assert.same(first, step(3))
      pool.trim()
      assert.same(first, step(3))
    end
  )

  it("holds little more than the most that was live, when sizes vary", function()
    pool.open(64 * GIB, 64 * GIB, PAGE)
    math.randomseed(5)
    local held = {}
    for turn = 0, 999 do
      if held[turn % 8] then
        free(held[turn % 8])
      end
      held[turn % 8] = take(math.random(2, 256) * MIB)
    end
    assert.is_true(pool.state() <= 8 * 256 * MIB * 5 // 4)
  end)

  it("finds room in scattered holes after a trim", function()
    pool.open(GIB, GIB, PAGE)
    local blocks = {}
    for i = 1, 64 do
      blocks[i] = take(16 * MIB)
    end
    for i = 1, 64, 2 do
      free(blocks[i])
    end
    assert.is_nil((take(GIB // 2)))
    pool.trim()
    assert.is_truthy(take(GIB // 2))
  end)

  it("spills only once it has no cache to give back", function()
    pool.open(GIB, 4 * GIB, PAGE, true)
    local first = take(600 * MIB)
    take(10 * MIB)
    free(first)
    assert.is_nil((take(700 * MIB)))
    pool.trim()
    assert.is_truthy(take(700 * MIB))
    assert.equal(710 * MIB, (pool.state()))
  end)

  it("never hands one stream's memory to another", function()
    pool.open(GIB, GIB, PAGE)
    local block, address = take(8 * MIB, 1)
    free(block)
    assert.is_true(select(2, take(8 * MIB, 2)) ~= address)
    assert.equal(address, select(2, take(8 * MIB, 1)))
    assert.equal(0, select(3, pool.state()))
  end)

  it("waits for the device before it reuses a block that several streams used", function()
    pool.open(GIB, GIB, PAGE)
    local block, address = take(8 * MIB)
    free(block, true)
    assert.equal(0, select(3, pool.state()))
    assert.equal(address, select(2, take(8 * MIB)))
    assert.equal(1, select(3, pool.state()))
  end)
end)
