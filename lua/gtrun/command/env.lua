-- `gtrun env`: shell commands after which a stock Lua 5.4 finds the packages.

local locations = require("gtrun.core").locations

local env = {}

---@param variable string
---@param patterns string[]
---@return string command that puts the patterns in front of what Lua would search now
local function export(variable, patterns)
  -- Lua reads the versioned variable in place of the plain one.
  local name = os.getenv(variable .. "_5_4") and variable .. "_5_4" or variable
  local ours, value = table.concat(patterns, ";") .. ";", os.getenv(name) or ";;"
  if value:sub(1, #ours) ~= ours then
    value = ours .. value:gsub("^;;", ";")
  end
  return ("export %s='%s'\n"):format(name, value:gsub("'", "'\\''"))
end

---@param args string[]
---@return integer status
function env.main(args)
  if args[1] then
    io.stderr:write('gtrun: env takes no arguments; use it as: eval "$(gtrun env)"\n')
    return 2
  end
  io.write(
    export("LUA_PATH", { locations.packages .. "/?.lua", locations.packages .. "/?/init.lua" }),
    export("LUA_CPATH", { locations.modules .. "/?.so" })
  )
  return 0
end

return env
