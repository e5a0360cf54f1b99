-- Scripts require trepl for its `print`, which gtrun has from the start, or call it for a prompt.

local require = require

return function()
  local found, readline = pcall(require, "gtrun.readline")
  require("gtrun.command.repl")(found and readline or nil)
end
