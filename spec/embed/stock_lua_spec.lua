local scratch = require("spec.lua.scratch")
local shell = require("spec.embed.shell")
local support = require("spec.support")

describe("gtrun env", function()
  local UNSET = "unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4;"
  local packages = require("gtrun.core").locations.packages
  local tree = require("gtrun.launcher.rocks").patterns.path
  local ours = packages .. "/?.lua;" .. packages .. "/?/init.lua;" .. tree
  local eval = ('eval "$(%s env)";'):format(support.quote(_G.GTRUN))
  -- A sanitized library needs its run-time to be the first in the process.
  local maps <close> = assert(io.open("/proc/self/maps"))
  local sanitizer = maps:read("a"):match("/%S*/libasan%.so%S*") or ""

  it("lets a stock Lua load a user's module before anything else", function()
    local folder = scratch.directory({
      ["first.c"] = "#include <gtrun/gtrun.h>\n"
        .. "int luaopen_first(struct lua_State *L) { gtrun_open(L); return 0; }\n",
      ["main.lua"] = "require('first') print(torch.ones(3):sum())",
    })
    finally(function()
      paths.rmall(folder, "yes")
    end)
    local command = "%s cd %s; %s build first.c; LD_PRELOAD=%s lua5.4 main.lua"
    local output = shell.must(command, eval, folder, support.quote(_G.GTRUN), sanitizer)
    assert.equal("built first.so\n3.0\n", output)
  end)

  it("lets a stock Lua train, with its standard library untouched", function()
    local readme <close> = assert(io.open("README.md"))
    local script = readme:read("a"):match("```lua\n(.-)```")
    local folder = scratch.directory({
      ["train.lua"] = "require('torch').manualSeed(1)\n" .. script .. "print(10 / 2, unpack)",
    })
    finally(function()
      paths.rmall(folder, "yes")
    end)
    local output = shell.must("%s cd %s; LD_PRELOAD=%s lua5.4 train.lua", eval, folder, sanitizer)
    assert.matches("^ 1\n 2\n 2\n 1\n.*5%.0\tnil\n$", output)
  end)

  it("keeps Lua's default path, and adds nothing the second time", function()
    assert.equal(ours .. ";", shell.must('%s %s %s printf %%s "$LUA_PATH"', UNSET, eval, eval))
  end)

  it("keeps the user's path, in the variable that Lua reads", function()
    local command = '%s export LUA_PATH_5_4="/it\'s $/?.lua;;"; %s printf %%s "$LUA_PATH_5_4"'
    assert.equal(ours .. "/it's $/?.lua;;", shell.must(command, UNSET, eval))
  end)
end)
