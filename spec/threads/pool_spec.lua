local support = require("spec.support")
local threads = require("threads")

-- assert.error_matches would drop the start of the message.
local function raises(body, pattern)
  local ok, problem = pcall(body)
  assert.is_false(ok)
  assert.matches(pattern, problem)
end

describe("threads.Threads", function()
  local pool

  local function open(serializer, ...)
    threads.serialization(serializer)
    local results
    pool, results = threads.Threads(...)
    return results
  end

  -- What a job returns.
  local function run(job, ...)
    local results
    pool:addjob(job, function(...)
      results = table.pack(...)
    end, ...)
    pool:synchronize()
    return table.unpack(results, 1, results.n)
  end

  after_each(function()
    threads.serialization("threads.serialize")
    if pool then
      pool:abandon()
    end
  end)

  it("prepares each thread in a state of its own, and gives the last results", function()
    local base = 10
    local results = open(nil, 3, function(index)
      _G.own = base + index
    end, function()
      return _G.own, _G.__threadid, paths.basename("a/b")
    end)
    assert.same({ { 11, 1, "b" }, { 12, 2, "b" }, { 13, 3, "b" } }, results)
    assert.is_nil(rawget(_G, "own"))
  end)

  it("runs more jobs than it has room for, and each end callback here", function()
    open(nil, 2)
    local sum = 0
    for i = 1, 50 do
      pool:addjob(function(factor)
        return i * factor
      end, function(product)
        sum = sum + product
      end, 2)
    end
    assert.is_true(pool:hasjob())
    pool:terminate()
    assert.same({ 2550, false, false }, { sum, pool:hasjob(), pool:isrunning() })
    raises(function()
      pool:addjob(function() end)
    end, "the pool has been terminated")
  end)

  it("stops accepting jobs until one has been finished", function()
    open(nil, 1)
    local added = 0
    while pool:acceptsjob() do
      pool:addjob(function() end)
      added = added + 1
    end
    pool:dojob()
    assert.same({ 3, true }, { added, pool:acceptsjob() })
  end)

  it("sends a job to the thread that it names, in order", function()
    open(nil, 3)
    pool:specific(true)
    local seen = { {}, {}, {} }
    for i = 1, 30 do
      pool:addjob(i % 3 + 1, function()
        return _G.__threadid
      end, function(thread)
        table.insert(seen[thread], i)
      end)
    end
    pool:specific(false)
    assert.same(torch.range(2, 29, 3):totable(), seen[3])
    assert.same({ 10, 10 }, { #seen[1], #seen[2] })
  end)

  it("keeps nils, the kind of each number, cycles and classes", function()
    open(nil, 1)
    local cycle, layer = {}, require("nn").Linear(2, 3)
    cycle.self = cycle
    local results = table.pack(run(function(...)
      return cycle.self == cycle, layer:forward(torch.ones(2)), ...
    end, nil, 2, 2.0, math.maxinteger, nil))
    assert.all_close(layer:forward(torch.ones(2)), results[2])
    assert.same({ 7, true, math.maxinteger }, { results.n, results[1], results[6] })
    assert.same({ "integer", "float" }, { math.type(results[4]), math.type(results[5]) })
  end)

  it("lets an end callback yield", function()
    open(nil, 1)
    pool:addjob(function()
      return 5
    end, coroutine.yield)
    assert.equal(5, coroutine.wrap(pool.synchronize)(pool))
  end)

  for _, target in ipairs(support.targets()) do
    if target.kind == "Float" then
      it("copies a " .. target.name .. " by default", function()
        open(nil, 1)
        local tensor = target.tensor({ 1, 2 })
        assert.all_close(
          { 2, 3 },
          run(function()
            return tensor:add(1)
          end)
        )
        assert.all_close({ 1, 2 }, tensor)
      end)

      it("shares the storage of a " .. target.name .. ", also between later jobs", function()
        open("threads.sharedserialize", 1)
        local tensor = target.tensor(2, 3):zero():add(1)
        local row = run(function()
          _G.kept = tensor:t()
          return tensor[2]:mul(5)
        end)
        assert.equal(tensor:storage(), row:storage())
        tensor:add(1)
        run(function()
          _G.kept[1]:mul(10)
        end)
        assert.all_close({ { 20, 2, 2 }, { 60, 6, 6 } }, tensor)
      end)

      it("shares a convolution's output in a " .. target.name, function()
        open("threads.sharedserialize", 1)
        local layer = require("nn").SpatialConvolution(4, 8, 1, 1):type(target.type)
        local input = target.tensor(torch.randn(2, 4, 3, 3))
        local expected, output = layer:clone():forward(input):double(), layer:forward(input)
        assert.all_close(
          expected,
          run(function()
            return output:double()
          end),
          target.tolerance
        )
      end)
    end
  end

  it("frees what a thread returns as that becomes garbage", function()
    open("threads.sharedserialize", 1)
    collectgarbage()
    local before = require("gt").memory(0, true)
    for _ = 1, 100 do
      run(function()
        return torch.ByteTensor(16 << 20)
      end)
    end
    assert.is_true(select(2, require("gt").memory(0)) - before < 800 << 20)
  end)

  it("raises a job's error with its traceback, and goes on", function()
    open(nil, 1)
    raises(function()
      run(function()
        local function decode()
          error("bad image")
        end
        decode()
      end)
    end, "^%[thread 1 callback%] .*pool_spec.lua:%d+: bad image\nstack traceback:.*'decode'")
    assert.equal(
      1,
      run(function()
        return 1
      end)
    )
  end)

  it("raises what fails while a thread is prepared", function()
    raises(function()
      threads.Threads(2, function(index)
        return index == 1 or require("no.such.module")
      end)
    end, "thread 2 callback.*module 'no.such.module' not found")
  end)

  it("names a value that cannot be sent, either way", function()
    open(nil, 1)
    local file = io.stdout
    raises(function()
      run(function()
        return file
      end)
    end, "cannot save the field .*file")
    raises(function()
      run(function()
        return coroutine.running()
      end)
    end, "thread 1 callback.*cannot save")
    raises(function()
      run(function()
        return pool.N
      end)
    end, "cannot send a pool")
    assert.is_false(pool:hasjob())
  end)

  it("refuses wrong calls", function()
    open(nil, 2)
    for message, case in pairs({
      ["threads from 1 to 4096, got 0"] = { threads.Threads, 0 },
      ["a function as the job, got a number"] = { pool.addjob, pool, 1, print },
      ["no job to wait for"] = { pool.dojob, pool },
      ["a module with save and load"] = { threads.serialization, "paths" },
    }) do
      assert.matches(message, select(2, pcall(table.unpack(case))))
    end
    pool:specific(true)
    assert.matches("a thread from 1 to 2, got 3", select(2, pcall(pool.addjob, pool, 3, print)))
  end)
end)

describe("threads.sharedserialize", function()
  it("saves and loads outside a pool", function()
    local serializer, tensor = require("threads.sharedserialize"), torch.zeros(2)
    serializer.load(serializer.save({ tensor }))[1]:fill(3)
    assert.same({ 3, 3 }, tensor:totable())
  end)
end)
