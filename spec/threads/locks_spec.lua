local Queue = require("threads.queue")
local threads = require("threads")

describe("threads' locks", function()
  local pool

  setup(function()
    threads.serialization("threads.sharedserialize")
    pool = threads.Threads(3)
    threads.serialization("threads.serialize")
  end)

  teardown(function()
    pool:abandon()
  end)

  it("let one thread at a time into a safe function", function()
    local counter = torch.LongTensor({ 0 })
    local increment = threads.safe(function()
      local seen = counter[1]
      sys.sleep(0.001)
      counter[1] = seen + 1
    end)
    for _ = 1, 30 do
      pool:addjob(increment)
    end
    pool:synchronize()
    assert.equal(30, counter[1])
  end)

  it("are given back by a job that fails", function()
    local mutex = threads.Mutex()
    pool:addjob(function()
      mutex:lock()
      error("failed")
    end)
    assert.matches("failed", select(2, pcall(pool.synchronize, pool)))
    assert.is_false((pcall(threads.safe(error, mutex))))
    assert.matches("not locked", select(2, pcall(mutex.unlock, mutex)))
  end)

  it("wake every thread that waits for a broadcast", function()
    local mutex, condition, state = threads.Mutex(), threads.Condition(), torch.zeros(2)
    for _ = 1, 3 do
      pool:addjob(function()
        mutex:lock()
        state[1] = state[1] + 1
        condition:wait(mutex)
        state[2] = state[2] + 1
        mutex:unlock()
      end)
    end
    repeat
      sys.sleep(0.06) -- longer than a wait sleeps at a time
      mutex:lock()
      local waiting = state[1]
      mutex:unlock()
    until waiting == 3
    mutex:lock()
    assert.equal(0, state[2])
    condition:broadcast()
    mutex:unlock()
    pool:synchronize()
    assert.equal(3, state[2])
  end)

  it("are found by id from a plain thread", function()
    local mutex, condition, file = threads.Mutex(), threads.Condition(), os.tmpname()
    mutex:lock()
    local thread = threads.Thread(([[
      local threads = require("threads")
      local mutex = threads.Mutex(%d)
      mutex:lock()
      torch.save(%q, "done")
      threads.Condition(%d):signal()
      mutex:unlock()
    ]]):format(mutex:id(), file, condition:id()))
    condition:wait(mutex)
    assert.equal("done", torch.load(file))
    mutex:unlock()
    thread:free()
    os.remove(file)
  end)

  it("pass calls through a queue that is smaller than their number", function()
    local queue, sum = Queue(2), 0
    pool:addjob(function()
      for i = 1, 10 do
        queue:addjob(function(factor)
          return i * factor
        end, 2)
      end
    end)
    for _ = 1, 10 do
      sum = sum + queue:dojob()
    end
    pool:synchronize()
    assert.equal(110, sum)
  end)

  it("refuse what would hang or crash", function()
    local held, freed, condition = threads.Mutex(), threads.Mutex(), threads.Condition()
    local id = freed:id()
    held:lock()
    freed:free()
    for message, case in pairs({
      ["already holds the mutex"] = { held.lock, held },
      ["used after free"] = { freed.lock, freed },
      ["none has the id " .. id] = { threads.Mutex, id },
      ["threads.Condition: none has the id"] = { threads.Condition, held:id() },
      ["must lock the mutex first"] = { condition.wait, condition, threads.Mutex() },
      ["expected a threads.Mutex as argument 2"] = { condition.wait, condition, condition },
    }) do
      assert.matches(message, select(2, pcall(table.unpack(case))))
    end
  end)
end)
