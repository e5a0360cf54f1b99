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
  it("lets its last jobs finish, and tells of their errors", function()
    local output, status = run([[
      pool:addjob(function() sys.sleep(0.2) print("saved") end)
      pool:addjob(function() error("lost") end)
    ]])
    assert.matches("^saved\n", (output:gsub("gtrun: warning.-\n(saved)", "%1")))
    assert.matches("warning: %[thread %d callback%].*lost", output)
    assert.equal(0, status)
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
