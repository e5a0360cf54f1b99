local refuses = require("spec.support.refuses")
local support = require("spec.support")
local tds = require("tds")

describe("a sharing pool", function()
  local pool

  local function run(thread, job, ...)
    local result
    pool:addjob(thread, job, function(first)
      result = first
    end, ...)
    pool:synchronize()
    return result
  end

  setup(function()
    pool = require("threads.pool").new(2, "threads.sharedserialize")
    pool:specific(true)
  end)

  teardown(function()
    pool:terminate()
  end)

  for _, target in ipairs(support.targets()) do
    it("shows the caller what jobs make of an empty " .. target.name, function()
      local x = target.tensor()
      pool:addjob(1, function()
        x:resize(2, 3):fill(7)
      end)
      pool:addjob(1, function()
        x:set(x:add(1):t())
      end)
      pool:synchronize()
      assert.all_close({ { 8, 8 }, { 8, 8 }, { 8, 8 } }, x)
      refuses("late", run, 2, function()
        x:set()
        error("late")
      end)
      assert.equal(0, x:dim())
    end)
  end

  it("keeps a tensor that threads hold on to in step", function()
    local x = torch.ones(1)
    for thread = 1, 2 do
      run(thread, function()
        rawset(_G, "kept", x)
      end)
    end
    local function total()
      return rawget(_G, "kept"):sum()
    end
    run(1, function()
      rawget(_G, "kept"):resize(3):fill(2)
    end)
    assert.same({ 6, 6 }, { x:sum(), run(2, total) })
    x:set(torch.ones(5))
    assert.same({ 5, 5 }, { run(1, total), run(2, total) })
  end)

  it("gives a job the view that was sent", function()
    local all, row, sums = torch.range(1, 4), torch.Tensor(), {}
    for i = 1, 4 do
      row:set(all:narrow(1, 1, i))
      pool:addjob(1, function()
        return row:sum()
      end, function(sum)
        sums[i] = sum
      end)
    end
    pool:synchronize()
    assert.same({ 1, 3, 6, 10 }, sums)
  end)

  it("loses no write that threads make to a container at once", function()
    local hash, vec = tds.Hash({ [true] = false, [0.5] = "half", gone = 1 }), tds.Vec()
    for thread = 1, 2 do
      pool:addjob(thread, function()
        for i = 1, 200 do
          hash[thread * 1000 + i], hash.gone = i, nil
          vec:insert(i)
        end
      end)
    end
    pool:synchronize()
    local count, total = 0, 0
    for _ in pairs(hash) do
      count = count + 1
    end
    for _, value in pairs(vec) do
      total = total + value
    end
    assert.same({ 402, 402, 400, 200 * 201 }, { #hash, count, #vec, total })
    assert.same({ false, "half", 7 }, { hash[true], hash[0.5], hash[2007.0] })
  end)

  it("shares what a container holds, and copies it for a clone or a file", function()
    local x = torch.FloatTensor()
    local hash = tds.Hash({ x = x, inner = { 1 }, counter = tds.AtomicCounter() })
    run(1, function()
      hash.x:resize(2):fill(3)
      hash.inner:insert(hash.x:sum())
      hash.counter:inc()
    end)
    assert.same({ 6, 6, 1 }, { x:sum(), hash.inner[2], hash.counter:get() })
    local module = nn.Identity()
    module.words = hash.inner
    for _, copy in ipairs({ module:clone(), torch.deserialize(torch.serialize(module)) }) do
      copy.words:insert("more")
      assert.same({ 3, 6, 2 }, { #copy.words, copy.words[2], #hash.inner })
    end
  end)

  it("refuses a key that cannot be shared, and keeps the container", function()
    local key = torch.ones(1)
    local hash = tds.Hash({ [key] = 1, other = 2 })
    refuses("has numbers, strings and booleans as keys", run, 1, function()
      return #hash
    end)
    assert.same({ 2, 1, 2 }, { #hash, hash[key], hash.other })
  end)
end)
