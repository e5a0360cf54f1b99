-- LuaRocks' settings for gtrun's tree. `gtrun env` names this file, and sets the variables it reads.
-- luacheck: ignore 111 112 113
---@diagnostic disable: lowercase-global, undefined-global

local prefix = os_getenv("GTRUN_TORCH")

lua_version = "5.4"
lua_interpreter = "th"
rocks_trees = { { name = "user", root = os_getenv("GTRUN_ROCKS") } }
rocks_servers = { "https://raw.githubusercontent.com/torch/rocks/master", "https://luarocks.org" }

variables = {
  LUA = prefix .. "/bin/th",
  LUA_DIR = prefix,
  LUA_BINDIR = prefix .. "/bin",
  LUA_LIBDIR = prefix .. "/lib",
  LUA_INCDIR = os_getenv("GTRUN_LUA_INCLUDE"),
  -- LuaRocks wants a library here. Modules get Lua's functions from the program.
  LUALIB = "libluaT.so",
}

-- A rock may depend on these, and gets gtrun's. `gtrun install` takes a bundled add-on out of the
-- list when it is asked for the real one.
rocks_provided = {}
for name in os_getenv("GTRUN_PROVIDED"):gmatch("%S+") do
  rocks_provided[name] = "scm-1"
end
