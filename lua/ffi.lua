-- LuaJIT's ffi: cffi-lua where that is installed, and otherwise a subset that cannot call C.

return (require(require("gtrun.ffi").isReal and "gtrun.ffi.real" or "gtrun.ffi.checked"))
