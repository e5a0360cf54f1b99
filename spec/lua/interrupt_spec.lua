local support = require("spec.support")

-- Starts gtrun, waits until the code has printed a line, and sends what Ctrl-C sends.
local function interrupt(code)
  local pipe = io.popen(
    ("echo $$; exec %q --device host -e %s 2>&1 </dev/null"):format(_G.GTRUN, support.quote(code))
  )
  local process = pipe:read("l")
  assert.equal("ready", pipe:read("l"))
  os.execute("kill -INT " .. process)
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

  it("can be caught, so that a script may save its work", function()
    local output, status = interrupt(LOOP .. "print(pcall(train)) print(torch.ones(3):sum())")
    assert.matches("^false.*interrupted%s+3", output)
    assert.equal(0, status)
  end)
end)
