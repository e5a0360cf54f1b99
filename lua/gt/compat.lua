-- For a host or a stock Lua: `require("gt.compat")()` gives scripts what Lua 5.1 and LuaJIT had.

return (require("gtrun.luajit"))
