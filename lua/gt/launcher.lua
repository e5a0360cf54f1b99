-- For a host or a stock Lua: `require("gt.launcher")()` sets up all that the gtrun command does.

return (require("gtrun.launcher"))
