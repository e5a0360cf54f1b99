local support = require("spec.support")

local START = [[
  local threads = require("threads")
  local pool, held = threads.Threads(2), threads.Mutex()
  held:lock()
  local function spin() while true do pcall(function() while true do end end) end end
  local function block() held:lock() end
]]

-- A hang shows as the status of `timeout`.
local function run(code)
  return support.gtrun("-e " .. support.quote(START .. code), "timeout -s KILL 60")
end

describe("a script with threads", function()
  for _, finish in ipairs({ "", "os.exit()" }) do
    it("finishes its last jobs and their end callbacks " .. finish, function()
      local code = "pool:addjob(function() sys.sleep(0.2) return 'saved' end, print) pool = nil "
      assert.same({ "saved\n", 0 }, { run(code .. finish) })
    end)

    it("fails if one of them does " .. finish, function()
      local output, status = run("pool:addjob(function() error('lost') end) " .. finish)
      assert.matches("%[thread %d callback%].*lost", output)
      assert.equal(1, status)
    end)
  end

  it("fails if a job never ends, or a plain thread has failed", function()
    local output, status = run("require('threads.crew').patience = 0.1 pool:addjob(block)")
    assert.matches("stopped threads that were still at work", output)
    assert.equal(1, status)
    assert.equal(1, select(2, run([[threads.Thread("error('broken')")]])))
  end)

  it("fails in a stock Lua too, and only then", function()
    local stockLua = require("spec.embed.shell").stockLua
    local code = "require('threads').Threads(1):addjob(function() %s end)"
    assert.same({ "", 0 }, { stockLua(code:format("")) })
    assert.equal(1, select(2, stockLua(code:format("error('lost')"))))
  end)

  it("repeats itself under --seed, whichever thread takes a job", function()
    local code = support.quote([[
      local function draw()
        return table.concat({ torch.random(), math.random(1e9), torch.random(torch.Generator()) }, " ")
      end
      local pool, ofThreads = require("threads").Threads(3, draw)
      local lines = { draw(), ofThreads[1][1], ofThreads[2][1] }
      for i = 4, 12 do
        pool:addjob(draw, function(line) lines[i] = line end)
      end
      pool:terminate()
      print(table.concat(lines, "\n"))
    ]])
    local output, numbers = support.gtrun("--seed 1 -e " .. code), {}
    assert.equal(output, (support.gtrun("--seed 1 -e " .. code)))
    for number in (output .. support.gtrun("--seed 2 -e " .. code)):gmatch("%S+") do
      assert.is_nil(numbers[number])
      numbers[number] = true
    end
  end)

  it("ends after an error, whatever its threads are doing", function()
    local output, status = run("pool:addjob(spin) pool:addjob(block) error('early')")
    assert.matches("early.*stopped threads that were still at work", output)
    assert.equal(1, status)
  end)

  it("ends at os.exit, from any thread", function()
    assert.same({ "", 3 }, { run("pool:addjob(spin) pool:addjob(block) os.exit(3)") })
    assert.same({ "", 4 }, { run("pool:addjob(function() os.exit(4) end) pool:synchronize()") })
  end)

  it("raises the error of a plain thread", function()
    local output, status = run([[threads.Thread("error('broken')"):free()]])
    assert.matches("a thread failed: .*broken.*gtrun: %[thread%] .*broken", output)
    assert.equal(1, status)
  end)

  it("can be interrupted while it waits, also in a coroutine", function()
    local code = START
      .. [[
      pool:addjob(block)
      print(pcall(coroutine.wrap(function()
        io.stdout:write("ready\n"):flush()
        pool:synchronize()
      end)))
      held:unlock()
      pool:terminate()
    ]]
    local pipe =
      io.popen(("echo $$; exec %q -e %s 2>&1 </dev/null"):format(_G.GTRUN, support.quote(code)))
    local process = pipe:read("l")
    assert.equal("ready", pipe:read("l"))
    os.execute("kill -INT " .. process)
    assert.matches("^false.*interrupted", pipe:read("a"))
    assert.equal(0, select(3, pipe:close()))
  end)
end)
