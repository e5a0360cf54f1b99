-- Ends a script from library code. The process of a host that embeds gtrun is not ours to end.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")

---@param status integer
---@param reason string the error that a host gets instead
return function(status, reason)
  if core.embedded then
    errors.raise("%s", reason)
  end
  os.exit(status, true)
end
