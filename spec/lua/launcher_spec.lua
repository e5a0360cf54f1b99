local paths = require("paths")
local scratch = require("spec.lua.scratch")
local sys = require("sys")

local gtrun = require("lfs").symlinkattributes("/proc/self/exe", "target")

-- Runs main.lua among the given files, from their directory, and returns all that it printed.
local function launch(files, arguments)
  local root = scratch.directory(files)
  local text = sys.execute(("cd '%s' && '%s' %s"):format(root, gtrun, arguments or "main.lua"))
  assert(paths.rmall(root, "yes"))
  return text
end

describe("the launcher", function()
  it("prefers a program's own file to a bundled add-on, but not to itself", function()
    local files = {
      ["main.lua"] = 'print(require("display"), (require("env")), type(require("class").istype))',
      ["display.lua"] = 'return "mine"',
      ["env.lua"] = 'return "world"',
      ["csvigo.lua"] = 'print(type(require("csvigo").load), require("env") == "world")',
    }
    assert.equal("mine\tworld\tfunction", launch(files))
    assert.equal("function\ttrue", launch(files, "csvigo.lua"))
  end)

  it("takes the modules of a program's own add-on from the same place", function()
    local files = {
      ["main.lua"] = 'print(require("torchnet"))',
      ["torchnet/init.lua"] = 'return (require("torchnet.transform"))',
      ["torchnet/transform.lua"] = 'return "mine"',
    }
    assert.matches("^mine", launch(files))
  end)

  it("prefers a module anywhere on the search paths to a bundled add-on", function()
    local files = {
      ["main.lua"] = [[
        package.path = package.path .. ";tree/?/init.lua"
        print((require("nnx")), (require("gt")), (require("lib.plots")), type(require("nn").Linear))
      ]],
      ["tree/nnx/init.lua"] = 'return "installed"',
      ["tree/nn/init.lua"] = 'return "never"',
      ["gt.lua"] = 'return "truth"',
      ["lib/plots.lua"] = 'return (require("display"))',
      ["lib/display.lua"] = 'return "beside" .. 4 / 2',
    }
    assert.equal("installed\ttruth\tbeside2\ttable", launch(files))
  end)

  it("keeps Torch7's packages when a script replaces the search paths", function()
    local script = [[
      require("nn")
      require("optim")
      package.path, package.cpath = "./nowhere/?.lua", ""
      setfenv(function() end, {})
      assert(optim.adam and torch.CmdLine() and tostring(torch.ones(1)) and lfs.mkdir)
      print(bit.band(6, 3), require("ffi").sizeof("int"), path.basename("a/b"))
      print(#nn.Linear(2, 3):forward(torch.ones(2)):totable())
    ]]
    assert.equal("2\t4\tb\n3", launch({ ["main.lua"] = script }))
  end)

  it("has the modules in which Torch7's packages kept their parts", function()
    local script = [[require("torchnet.meter.aucmeter")
      print(require("torchnet.env") == require("torchnet"), (pcall(require, "absent.env")))]]
    assert.equal("true\tfalse", launch({ ["main.lua"] = script }))
  end)

  it("leaves Penlight's own lexers as they are", function()
    local script = 'for kind in lexer.lua("a = 1 -- b\\n") do io.write(kind, ",") end'
    assert.equal("iden,=,number,", launch({ ["main.lua"] = script }))
  end)

  it("offers env and bit32 where nothing else does", function()
    local script = [[
      require("env")
      local b = require("gtrun.luajit.bit32")
      print(b.bnot(0), b.band(-1, 0xf0), b.lshift(1, 31), b.lshift(1, 32), b.rshift(1, -4))
      print(b.arshift(2^31, 40), b.rrotate(1, 1), b.extract(0xabc, 4, 4), b.replace(0xff, 0, 1, 2))
      print(require("bit32").btest(5, 2), (pcall(b.extract, 1, 30, 3)))
    ]]
    assert.equal(
      "4294967295\t240\t2147483648\t0\t16\n4294967295\t2147483648\t11\t249\nfalse\tfalse",
      launch({ ["main.lua"] = script })
    )
  end)

  it("lets the actions of Penlight's lexer yield or return", function()
    local script = [[
      local function word(text) return coroutine.yield("word", text) end
      local function digit(text) return "digit", text end
      local function gap(text) return coroutine.yield("gap", text) end
      local rules = { { "^%a+", word }, { "^%d", digit }, { "^.", gap } }
      for kind, text in lexer.scan("ab 1", rules, { [gap] = true }) do print(kind, text) end
      print(lexer.lua("if x")())
    ]]
    assert.equal("word\tab\ndigit\t1\nkeyword\tif", launch({ ["main.lua"] = script }))
  end)

  it("has the rarer functions of xlua", function()
    local script = [[
      xlua.log("logs/run.txt")
      print(xlua.table2string({ 1, "a\n", { k = true }, [5] = 2 }), xlua.installed("no.such"), 1)
      print(("math.pi"):tosymbol() == math.pi, sys.isNaN(0 / 0), (xlua.installed("nn")))
      io.stdout:write(io.open("logs/run.txt"):read("a"))
    ]]
    local text = '{1,"a\\n",{k=true},[5]=2}    false    1\ntrue    true    true'
    assert.equal(text .. "\n" .. text, launch({ ["main.lua"] = script }))
  end)

  it("loads the global packages on first use", function()
    local script = [[
      print(torch.type(torch.Tensor()), package.loaded["pl.path"], package.loaded.paths, unknown)
      print(path.join("a", "b"), paths.extname("a.t7"), tablex.size({ 1, 2 }), type(xlua.progress))
      print(("a b"):split(" ")[2], lapp("Usage\n  --rate (default 2) speed\n").rate)
      require("pl")
      file = "mine"
      print(file, type(sys.clock()), bit.bor(1, 2))
    ]]
    assert.equal(
      "torch.DoubleTensor\tnil\tnil\tnil\na/b\tt7\t2\tfunction\nb\t5\nmine\tnumber\t3",
      launch({ ["main.lua"] = script }, "main.lua --rate 5")
    )
  end)

  it("has the conveniences of th", function()
    local script = [[
      print("%d of %s" % { 1.5, 4 / 2 }, "%.1f" % 2, "$a" % { a = "b" }, "7" % 4, 7 % "4")
      print(jit.os, jit.status(), jit.off(), require("jit") == jit, xrequire("sys") == sys)
      local others, taken = table.splice({ 1, 2, 3, 4 }, 2, 2)
      print(table.concat(others), table.concat(taken), table.concat(table.prune({ 3, 1, 3, 2 })))
      local object = {}
      xlua.unpack_class(object, { { b = 2 } }, "f", "", { arg = "a", default = 1 }, { arg = "b" })
      xlua.trycatch(function() xerror("no") end, function() xprint(object.a, object.b) end)
      import("paths")
      setprintlevel(1)
      print(extname("a.b"), { { 1 } })
    ]]
    assert.equal(
      "1 of 2\t2.0\tb\t3\t3\nLinux\tfalse\tnil\ttrue\ttrue\n14\t23\t312\n1\t2\nb\t{\n  1 : {...}\n}",
      launch({ ["main.lua"] = script })
    )
  end)

  it("joins whole floats as LuaJIT did, however a file is loaded", function()
    local part = "return 'n' .. 10 / 2"
    local files = {
      ["main.lua"] = [[#!/usr/bin/env th
        print(4.0 .. "", (require("a")), (require("./a")), dofile("a.lua"), loadfile("a.lua")())
        print(include("a.lua"), os.difftime(7.5), (select(2, loadfile("absent.lua")):sub(1, 22)))
        require("threads")(1, function() print(require("a") .. 2 ^ 3) end):terminate()
        local opt = {}
        print(select(2, pcall(function() return "a" .. opt.name end)))
      ]],
      ["a.lua"] = "\239\187\191" .. part,
    }
    assert.equal(
      "4\tn5\tn5\tn5\tn5\nn5\t7\tcannot open absent.lua\nn58\n"
        .. "main.lua:6: attempt to concatenate a nil value (field 'name')",
      launch(files)
    )
    assert.equal("n5", launch(files, [[-e "print('n' .. 5.0)"]]))
  end)

  it("includes a file from the folder of a package", function()
    local files = {
      ["main.lua"] = 'package.path = "rocks/?/init.lua;" .. package.path require("kit")',
      ["rocks/kit/init.lua"] = 'torch.include("kit", "part.lua")',
      ["rocks/kit/part.lua"] = 'print("part")',
    }
    assert.equal("part", launch(files))
  end)

  it("works after a script has overwritten standard globals", function()
    local script = [[
      load, next, module, utf8, path, file = 1, 2, 3, 4, 5, 6
      print(loadstring("return 10 / 2")(), paths.basename("a/b"), { 1 })
      local cmd = torch.CmdLine()
      cmd:option("-n", 1)
      print(cmd:parse(arg).n, sys.execute("echo hi"), next)
    ]]
    assert.equal("5\tb\t{\n  1 : 1\n}\n1\thi\t2", launch({ ["main.lua"] = script }))
  end)

  it("prints what tables hold", function()
    local script = [[
      local Named = torch.class("Named")
      function Named:__tostring__() return "by name" end
      torch.class("Plain")
      local t = { 2.0, z = { "s", {} }, w = torch.FloatTensor(2, 3), n = _G.Named(), p = Plain() }
      t.p.t = t
      print(t)
    ]]
    local expected = [[
{
  1 : 2
  n : by name
  p : Plain {
    t : <cycle>
  }
  w : FloatTensor - size: 2x3
  z : {
    1 : "s"
    2 : {}
  }
}]]
    assert.equal(expected, launch({ ["main.lua"] = script }))
  end)

  it("looks for modules in the working directory, then beside the caller", function()
    local files = {
      ["main.lua"] = "require('models/init')",
      ["both.lua"] = "return 'working'",
      ["models/both.lua"] = "return 'beside'",
      ["models/deep/only.lua"] = "return 'deep'",
      ["models/init.lua"] = [[
        print((require("both")), (require("./both")), (require("../both")))
        print((select(2, pcall(require, "deep.only"))), (require("deep/only.lua")))
        print(include("both.lua"), (pcall(require, "absent")))
      ]],
    }
    assert.equal("working\tbeside\tworking\ndeep\tdeep\nbeside\tfalse", launch(files))
  end)

  it("deletes the files of paths.tmpname at exit", function()
    local name =
      launch({ ["main.lua"] = "local n = paths.tmpname() assert(paths.filep(n)) print(n)" })
    assert.matches("^/%S+$", name)
    assert.is_false(paths.filep(name))
  end)
end)
