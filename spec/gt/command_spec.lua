-- The gtrun command line.

local support = require("spec.support")

local function run(options, code)
  return support.gtrun(options .. " -e " .. support.quote(code))
end

describe("gtrun", function()
  local script = os.tmpname()
  teardown(function()
    os.remove(script)
  end)

  local function runScript(text, before, after)
    assert(assert(io.open(script, "w")):write(text)):close()
    return support.gtrun(("%s %s %s"):format(before or "", script, after or ""))
  end

  it("prints its version and its help", function()
    assert.same(
      { "gtrun " .. require("gt").version .. " (Lua 5.4)\n", 0 },
      { support.gtrun("--version") }
    )
    assert.matches("^usage: gtrun.*%-%-device host:N", (support.gtrun("--help")))
  end)

  it("runs -l and -e in order, then the script with its own arguments", function()
    local output, status = runScript(
      "print(x, arg[0] ~= nil, #arg, arg[1], ...)",
      "-l nn -e 'x = type(nn)' -e 'x = x .. 2'",
      "--seed 'a b'"
    )
    assert.same({ "table2\ttrue\t2\t--seed\t--seed\ta b\n", 0 }, { output, status })
  end)

  it("seeds the CPU and the devices with --seed", function()
    local code = "print(torch.initialSeed(), require('cutorch').initialSeed(2))"
    assert.equal("7\t7\n", (run("--seed 7 --device host:2", code)))
  end)

  it("gives as many host-backed devices as asked", function()
    local code = "print(require('cutorch').getDeviceCount())"
    assert.equal("1\n", (run("--device host", code)))
    assert.equal("5\n", (run("--device=host:5", code)))
  end)

  it("turns off fusion, and the queue", function()
    local code =
      "torch.CudaTensor(4):fill(1):add(1):sum() print(require('gt').counts().fusedOps > 0)"
    assert.equal("true\n", (run("--device host", code)))
    assert.equal("false\n", (run("--device host --no-fusion", code)))
    assert.equal("false\n", (run("--device host --no-queue", code)))
  end)

  it("ends an error with its line, a traceback and status 1", function()
    local output, status = runScript("local function inner()\n  error('broken')\nend\ninner()")
    assert.matches("^gtrun: [^\n]*:2: broken\nstack traceback:.*inner", output)
    assert.equal(1, status)
  end)

  it("names a script that is missing or does not parse", function()
    local output, status = support.gtrun(script .. ".absent")
    assert.matches("^gtrun: cannot open .*%.absent[^\n]*\n$", output)
    assert.equal(1, status)
    assert.matches("^gtrun: [^\n]*:1: [^\n]*\n$", (runScript("x = = 1")))
  end)

  it("passes on the status of os.exit", function()
    assert.same({ "", 7 }, { run("", "os.exit(7)") })
  end)

  it("names a wrong option, with status 2", function()
    for arguments, message in pairs({
      ["--fast"] = "there is no option '--fast'",
      ["--seed"] = "--seed needs a value",
      ["--seed 1.5"] = "--seed takes a whole number, got '1.5'",
      ["--device cpu"] = "got 'cpu'",
      ["--device host:0"] = "N from 1 to 64, got 'host:0'",
    }) do
      local output, status = support.gtrun(arguments)
      assert.matches(message, output, 1, true)
      assert.equal(2, status)
    end
  end)
end)
