local scratch = require("spec.lua.scratch")
local torch = require("torch")

describe("torch.CmdLine", function()
  local cmd

  before_each(function()
    cmd = torch.CmdLine()
    cmd:text("A trainer")
    cmd:argument("-model", "checkpoint")
    cmd:option("-rate", 0.5, "learning rate")
    cmd:option("-steps", 1e3, "updates")
    cmd:option("--name", "net", "label")
    cmd:option("-shuffle", true, "mix")
  end)

  it("converts values to the type of the default", function()
    assert.same(
      { model = "m.t7", rate = -0.1, steps = 7, name = "12", shuffle = false },
      cmd:parse({
        "-steps",
        "1",
        "-rate",
        "-1e-1",
        "m.t7",
        "--name",
        "12",
        "-shuffle",
        "-steps",
        "7",
      })
    )
  end)

  it("gives whole numbers as integers", function()
    local values = cmd:parse({ "m", "-rate", "2e1" })
    assert.equal("20 1000", values.rate .. " " .. values.steps)
  end)

  it("prints help and ends with status 0", function()
    local text, status = scratch.capture(function()
      cmd:parse({ [0] = "train.lua", "-help" })
    end)
    assert.equal(0, status)
    assert.equal(
      "Usage: train.lua [options] <model>\nA trainer\n  <model>  checkpoint\n"
        .. "  -rate    learning rate [0.5]\n  -steps   updates [1000]\n"
        .. "  --name   label [net]\n  -shuffle mix [true]\n",
      text
    )
  end)

  for message, args in pairs({
    ["-rate expects a number, got 'fast'"] = { "m", "-rate", "fast" },
    ["--name expects a string, got nothing"] = { "m", "--name" },
    ["unknown option -rat"] = { "-rat", "1" },
    ["unexpected argument 'n'"] = { "m", "n" },
    ["missing argument <model>"] = {},
  }) do
    it("says: " .. message, function()
      local text, status = scratch.capture(function()
        cmd:parse(args)
      end)
      assert.same({ message, 1 }, { text:match("([^\n]*)\n$"), status })
    end)
  end

  it("names a run by what was changed", function()
    local values = cmd:parse({ "m", "-shuffle", "-rate", "2", "--name", "x" })
    assert.equal("run,model=m,rate=2,shuffle=f", cmd:string("run", values, { name = true }))
  end)

  it("copies print into a log", function()
    local file, before = io.tmpfile(), _G.print
    cmd:silent()
    cmd:addTime("job", "noon")
    cmd:log(file, { rate = 0.5 })
    local logged = package.loaded._G.print
    package.loaded._G.print = before
    logged("loss", 2.0)
    file:seek("set")
    assert.matches("noon%[job%]: rate\t0.5\n.*noon%[job%]: loss\t2\n$", file:read("a"))
    file:close()
  end)
end)
