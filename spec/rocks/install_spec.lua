local paths = require("paths")
local scratch = require("spec.lua.scratch")
local shell = require("spec.embed.shell")
local support = require("spec.support")

describe("gtrun install", function()
  if not (paths.findprogram("luarocks") and paths.findprogram("git")) then
    return pending("with LuaRocks and git")
  end
  local folder

  local function rockspec(name, version, modules, dependency)
    local text = 'package="%s" version="%s" source={url="file:///absent"} dependencies={%s}\n'
      .. 'build={type="builtin", modules={%s}}'
    return text:format(name, version, dependency or "", modules)
  end

  setup(function()
    folder = scratch.directory({
      ["server/manifest"] = "commands={} modules={} repository={}",
      ["tds/rocks/tds-1.9-1.rockspec"] = rockspec("tds", "1.9-1", 'tds="old.lua"'),
      ["tds/rocks/tds-1.10-1.rockspec"] = rockspec("tds", "1.10-1", 'tds="new.lua"', '"nn"'),
      ["tds/old.lua"] = 'return "old"',
      ["tds/new.lua"] = 'return "new" .. 4 / 2',
      ["plain/plain-1-1.rockspec"] = rockspec("plain", "1-1", 'plain="plain.c"'),
      ["plain/plain.c"] = "#include <TH/TH.h>\n#include <lua.h>\n"
        .. "int luaopen_plain(lua_State *L) { lua_pushnumber(L, THLogAdd(0, 0)); return 1; }",
      ["lacking/lacking-1-1.rockspec"] = rockspec("lacking", "1-1", 'lacking="lacking.c"'),
      ["lacking/lacking.c"] = "#include <TH.h>\nvoid f(void) { THFloatTensor_absent(); }",
      ["moses/moses-1.6.1-1.rockspec"] = rockspec("moses", "1.6.1-1", 'moses="old.lua"'),
      ["moses/moses-2.0-1.rockspec"] = rockspec("moses", "2.0-1", 'moses="new.lua"'),
      ["moses/old.lua"] = 'return "old"',
      ["moses/new.lua"] = 'return "new"',
      ["user/user-1-1.rockspec"] = rockspec("user", "1-1", "", '"moses >= 1.3"'),
      ["bare/main.lua"] = "",
      ["needy/needy-1-1.rockspec"] = rockspec("needy", "1-1", "", '"absent"'),
    })
  end)

  teardown(function()
    paths.rmall(folder, "yes")
  end)

  -- Runs a command in the folder, with its own data folder and a server that has no rocks.
  local function run(command)
    local line = 'cd %s; unset GTRUN_ROCKS; export XDG_DATA_HOME=$PWD/data; gtrun() { %s "$@"; }; '
      .. "offline=--only-server=$PWD/server; %s"
    return shell.run(line, folder, support.quote(_G.GTRUN), command)
  end

  local function must(command)
    local output, status = run(command)
    assert.equal(0, status, output)
    return output
  end

  it("builds a rock of C and Lua from a git URL", function()
    shell.must("cp -R spec/rocks/sample %s", folder)
    must([[cd sample; git init -q; git add .; git -c user.name=x -c user.email=x commit -qm x
      gtrun install file://$PWD $offline]])
    local script = [[require "sample"
      print(nn.Shift(2):float():forward(torch.FloatTensor({ { 1, 2 }, { 3, 4 } }):t())[1][2])
      print(pcall(nn.Shift(2).forward, nn.Shift(2), torch.ones(3)))]]
    assert.matches(
      "^5\nfalse\t.*nn.Shift: .*a batch expected",
      must("gtrun -e " .. support.quote(script))
    )
  end)

  it("takes a folder's newest rockspec, in place of a bundled add-on", function()
    must("gtrun install tds $offline")
    assert.equal("new2\n", must([[gtrun -e 'print((require "tds"))']]))
    assert.is_true(paths.filep(folder .. "/data/gtrun/rocks/share/lua/5.4/tds.lua"))
  end)

  it("fetches what a rock depends on, and keeps moses at Torch7's version", function()
    must([[cd moses; git init -q; git add .; git -c user.name=x -c user.email=x commit -qm x
      for f in *.rockspec; do sed "s|file:///absent|git+file://$PWD|" $f > ../server/$f; done
      cd ..; luarocks-admin make-manifest server]])
    assert.not_matches("Warning", must("gtrun install user $offline"))
    assert.equal("old\n", must([[gtrun -e 'print((require "moses"))']]))
    must("gtrun install moses 2.0 $offline")
    assert.equal("new\n", must([[gtrun -e 'print((require "moses"))']]))
  end)

  it("turns git:// addresses into https://", function()
    local command = 'eval "$(gtrun env)"; git ls-remote --get-url git://example.invalid/a'
    assert.equal("https://example.invalid/a\n", must(command))
  end)

  it("is each of Torch7's interpreters, after gtrun env", function()
    for _, name in ipairs({ "th", "luajit", "qlua" }) do
      local command = [[eval "$(gtrun env)"; %s -e 'print(torch.ones(3):sum())']]
      assert.equal("3\n", must(command:format(name)))
    end
  end)

  it("does not suggest a rock that cannot work", function()
    local output = run([[gtrun -e 'require "fb.python"']])
    assert.matches("'fb' needs Facebook's C++ libraries", output, 1, true)
    assert.not_matches("gtrun install", output)
  end)

  it("lets plain LuaRocks build for gtrun, after gtrun env", function()
    must('eval "$(gtrun env)"; cd plain; luarocks make $offline')
    assert.matches("^0.693", must([[gtrun -e 'print((require "plain"))']]))
  end)

  it("says why a rock was not installed", function()
    for target, expected in pairs({
      lacking = "THFloatTensor_absent.*lacking was not installed",
      needy = "absent.*needy was not installed",
      bare = "bare has no rockspec",
      ["./nowhere"] = "there is no folder ./nowhere",
    }) do
      local output, status = run("gtrun install " .. target .. " $offline")
      assert.matches(expected, output)
      assert.equal(1, status)
    end
    assert.matches("nn is part of gtrun", must("gtrun install nn $offline"))
    assert.matches("hdf5 is part of gtrun", must("gtrun install hdf5 $offline"))
  end)

  it("is what a failed require suggests", function()
    assert.matches("try: gtrun install dpnn", (run([[gtrun -e 'require "dpnn.Module"']])))
  end)
end)
