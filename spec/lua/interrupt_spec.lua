local support = require("spec.support")

-- Starts gtrun, waits until the code has printed a line, and sends what Ctrl-C sends.
local function interrupt(code, again)
  local pipe = io.popen(
    ("echo $$; exec %q --device host -e %s 2>&1 </dev/null"):format(_G.GTRUN, support.quote(code))
  )
  local process = pipe:read("l")
  assert.equal("ready", pipe:read("l"))
  os.execute("kill -INT " .. process)
  if again then
    assert.equal(again, pipe:read("l"))
    os.execute("kill -INT " .. process)
  end
  return pipe:read("a"), select(3, pipe:close())
end

-- The loop gives up by itself, so that a fault cannot hang the specs.
local LOOP = [[
  local function train()
    local t, stop = torch.CudaTensor(100):zero(), os.time() + 20
    io.stdout:write("ready\n"):flush()
    while os.time() < stop do t:add(1) end
  end
]]

describe("Ctrl-C", function()
  it("ends a loop with a traceback", function()
    local output, status = interrupt(LOOP .. "train()")
    assert.matches("interrupted\nstack traceback:.*'train'", output)
    assert.equal(1, status)
  end)

  for place, code in pairs({
    ["in a coroutine"] = "coroutine.wrap(train)()",
    ["in a coroutine whose status is ignored"] = [[
      coroutine.wrap(function() coroutine.resume(coroutine.create(train)) end)()
    ]],
    ["in a protected call of gtrun's own"] = [[
      local source = "@" .. require("gtrun.base.stock").folder .. "made-up.lua"
      local try = load("pcall(function() for _ = 1, 1000 do local _ = ('ab'):sub(1.5) end end)", source)
      local stop = os.time() + 20
      io.stdout:write("ready\n"):flush()
      while os.time() < stop do try() end
    ]],
  }) do
    it("ends a loop " .. place, function()
      local output, status = interrupt(LOOP .. code)
      assert.matches("interrupted", output)
      assert.equal(1, status)
    end)
  end

  it("ends a script whose command it has ended", function()
    local output, status =
      support.gtrun("-e " .. support.quote("os.execute('kill -INT $$') print('on')"))
    assert.matches("^gtrun: .*interrupted", output)
    assert.equal(1, status)
  end)

  it("kills a script that ignores the first", function()
    local code = "pcall(train) io.stdout:write('on\\n'):flush() pcall(sys.sleep, 20)"
    assert.same({ "", 2 }, { interrupt(LOOP .. code, "on") })
  end)

  it("leaves coroutines as they are in stock Lua", function()
    local code = support.quote([[
      local step = coroutine.wrap(function(a, b)
        local _ <close> = setmetatable({}, { __close = function(_, e) error(e .. "!", 0) end })
        error(coroutine.yield(a + b, nil))
      end)
      print(step(1, 2))
      print(pcall(function() step("first") end))
      print(pcall(step))
      print(pcall(coroutine.wrap(error), 7))
      print(coroutine.resume(coroutine.running()))
      print(pcall(coroutine.wrap, 1))
    ]])
    local stock <close> = assert(io.popen("lua5.4 -e " .. code .. " 2>&1"))
    assert.same({ stock:read("a"), 0 }, { support.gtrun("-e " .. code) })
  end)

  it("can be caught, so that a script may save its work", function()
    local output, status = interrupt(LOOP .. "print(pcall(train)) print(torch.ones(3):sum())")
    assert.matches("^false.*interrupted%s+3", output)
    assert.equal(0, status)
  end)
end)
