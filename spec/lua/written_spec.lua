local scratch = require("spec.lua.scratch")
local support = require("spec.support")

local read = require("pl.file").read

describe("what gtrun writes", function()
  local folder = scratch.directory()
  teardown(function()
    assert(paths.rmall(folder, "yes"))
  end)

  it("is well-formed whatever bytes a name holds", function()
    local logger = optim.Logger(folder .. "/names")
    logger:setNames({ "Gr\xf6\xdfe", "\27[31mloss\27[0m", "a\tb\0<é\u{FFFF}" })
    logger:add({ 1, 2, 3 })
    logger:plot()
    local svg = read(folder .. "/names.svg")
    for _, name in ipairs({ "Gr\u{FFFD}\u{FFFD}e", "loss", "a\tb\u{FFFD}&lt;é\u{FFFD}" }) do
      assert.matches(">" .. name .. "</text>", svg, 1, true)
    end
    assert.equal(6, select(2, read(folder .. "/names"):gsub("\t", "")))
  end)

  it("is the same under a locale with decimal commas", function()
    -- A locale of numbers alone. localedef warns of all that it lacks, and so its status says nothing.
    local source = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    require("pl.file").write(folder .. "/source", source)
    os.execute(("localedef -c -i %s/source %s/comma >/dev/null 2>&1"):format(folder, folder))
    if not paths.filep(folder .. "/comma/LC_NUMERIC") then
      return pending("needs localedef")
    end
    local script = [[
      assert(os.setlocale(os.getenv("NUMBERS"), "numeric"))
      local name, values = os.getenv("LOCPATH") .. "/out", torch.Tensor({ 0.5, 1.25 })
      require("csvigo").save({ path = name .. ".csv", data = { x = values }, verbose = false })
      local logger = require("optim").Logger(name)
      logger:add({ loss = 0.5 })
      logger:plot()
      for _, suffix in ipairs({ ".csv", "", ".svg" }) do
        io.write(io.open(name .. suffix):read("a"))
      end
      io.write(tostring(values), torch.CmdLine():string("run", { rate = 0.5 }, {}))
    ]]
    local outputs = {}
    for i, locale in ipairs({ "C", "comma" }) do
      local environment = ("LOCPATH=%s NUMBERS=%s"):format(folder, locale)
      outputs[i] = support.gtrun("-e " .. support.quote(script), environment)
    end
    assert.matches("^x\n0.5\n1.25\n", outputs[1])
    assert.equal(outputs[1], outputs[2])
  end)
end)
