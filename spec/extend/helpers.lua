-- What the specs of extensions share.

local core = require("gtrun.core")

local helpers = { hasCompiler = (pcall(core.cuda.libraries)) } -- NVRTC

-- The file and line of the caller, `ahead` lines on.
function helpers.place(ahead)
  local frame = debug.getinfo(2, "Sl")
  return frame.short_src, frame.currentline + ahead
end

return helpers
