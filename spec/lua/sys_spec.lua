local colorize = require("trepl.colorize")
local core = require("gtrun.core")
local scratch = require("spec.lua.scratch")
local sys = require("sys")
local xlua = require("xlua")

-- Runs f with a terminal, or none, and with a clock that f moves by setting clock.now.
local function withConsole(terminal, f)
  local isatty, now, clock = core.isatty, core.now, { now = 0 }
  function core.isatty()
    return terminal
  end
  function core.now()
    return clock.now
  end
  local text, problem = scratch.capture(function()
    f(clock)
  end)
  core.isatty, core.now = isatty, now
  assert(not problem, problem)
  return text
end

describe("sys", function()
  it("returns all that a command writes", function()
    assert.equal("out\nerr", sys.execute("echo out; echo err >&2 # comment"))
    assert.equal("", sys.fexecute("true"))
  end)

  it("measures from tic to toc", function()
    withConsole(false, function(clock)
      sys.tic()
      clock.now = 2.5
      assert.equal(2.5, sys.toc())
    end)
  end)

  it("knows the calling file", function()
    assert.equal("sys_spec.lua", select(2, sys.fpath()))
    assert.equal(sys.fpath, require("sys.fpath"))
  end)

  it("colours text on a terminal only", function()
    local function write()
      io.write(colorize.Red("no"), colorize.blue(1))
    end
    assert.equal("\27[1;31mno\27[0m\27[0;34m1\27[0m", withConsole(true, write))
    assert.equal("no1", withConsole(false, write))
  end)
end)

describe("xlua", function()
  local function loop(clock)
    for i = 1, 100 do
      clock.now = i / 2
      xlua.progress(i, 100.0)
    end
    xlua.progress(100, 100)
  end

  it("logs progress in a few plain lines", function()
    local once = "61/100  ETA: 19s500ms | Step: 500ms\n100/100  Tot: 49s500ms | Step: 500ms\n"
    assert.equal(once, withConsole(false, loop))
    assert.equal(once, withConsole(false, loop))
  end)

  it("redraws one line on a terminal", function()
    local text = withConsole(true, loop)
    assert.matches("^\r %[>%.+ 1/100 %.+%]", text)
    assert.matches("\r %[=+ 100/100 =+>%]  Tot: [^\n]*\n$", text)
    assert.equal(1, select(2, text:gsub("\n", "")))
  end)

  it("refuses progress that is no number", function()
    assert.error_matches(function()
      xlua.progress(1, nil)
    end, "expected two finite numbers, got 1 and nil")
  end)

  it("writes durations in two units", function()
    for seconds, text in pairs({ [0] = "0ms", [65.2] = "1m5s", [3601] = "1h", [90000] = "1D1h" }) do
      assert.equal(text, xlua.formatTime(seconds))
    end
  end)

  it("splits strings", function()
    assert.same({ "a", "", "b" }, (",a,,b,"):split(","))
    assert.same({ "a", "b" }, (" a \t b"):split("%s+"))
    assert.same({ "a", "b" }, ("ab"):split(""))
    assert.same({}, (""):split(","))
  end)

  it("takes settings from the environment", function()
    assert.same(
      { PATH = os.getenv("PATH"), not_set = 2 },
      xlua.envparams({ PATH = "", not_set = 2 })
    )
  end)

  it("parses options", function()
    local parser = xlua.OptionParser()
    parser:option({ "-f", "--file", req = true })
    parser:option({ "-q", action = "store_false", dest = "loud", default = true })
    assert.same(
      { { file = "x", loud = false }, { "y" } },
      { parser:parse({ "--file=x", "y", "-q" }) }
    )
    local text, status = scratch.capture(function()
      parser:parse({})
    end)
    assert.matches("option %-%-file is required", text)
    assert.equal(1, status)
  end)

  it("profiles named parts", function()
    local text = withConsole(false, function(clock)
      local profiler = xlua.Profiler()
      profiler:start("load")
      clock.now = 3
      profiler:lap("load", 2)
      profiler:printAll()
    end)
    assert.matches("1.500000 s real .* load\n", text)
  end)
end)
