-- LuaJIT's `jit` table. Scripts read the platform from it, and switch a compiler that is not here.

local ffi = require("gtrun.ffi.checked")

local function nothing() end

return {
  os = ffi.os,
  arch = ffi.arch,
  version = _VERSION,
  version_num = 0,
  on = nothing,
  off = nothing,
  flush = nothing,
  opt = { start = nothing },
  status = function()
    return false
  end,
}
