-- `gtrun env`: shell commands after which a stock Lua 5.4 finds the packages, and LuaRocks, CMake
-- and make build for gtrun.

local locations = require("gtrun.core").locations
local quote = require("gtrun.extend.compiler").quote
local rocks = require("gtrun.launcher.rocks")
local toolchain = require("gtrun.command.toolchain")

local env = {}

---@param variable string
---@param ours string patterns, each with its ";"
---@return string[] setting that puts them in front of what Lua would search now
local function searchFirst(variable, ours)
  -- Lua reads the versioned variable in place of the plain one.
  local name = os.getenv(variable .. "_5_4") and variable .. "_5_4" or variable
  local value = os.getenv(name) or ";;"
  if value:sub(1, #ours) ~= ours then
    value = ours .. value:gsub("^;;", ";")
  end
  return { name, value }
end

---@param args string[]
---@return integer status
function env.main(args)
  if args[1] then
    io.stderr:write('gtrun: env takes no arguments; use it as: eval "$(gtrun env)"\n')
    return 2
  end
  local packages = ("%s/?.lua;%s/?/init.lua;"):format(locations.packages, locations.packages)
  for _, setting in ipairs({
    searchFirst("LUA_PATH", packages .. rocks.patterns.path),
    searchFirst("LUA_CPATH", locations.modules .. "/?.so;" .. rocks.patterns.cpath),
    table.unpack(toolchain.environment()),
  }) do
    io.write("export ", setting[1], "=", quote(setting[2]), "\n")
  end
  return 0
end

return env
