-- The tds package. Its containers escaped LuaJIT's small heap; Lua 5.4 has no such limit, so here
-- they are tables with the same behaviour and the same form in .t7 files.

local shared = require("tds.shared")

local tds = shared.package
require("tds.Hash")
require("tds.Vec")
require("tds.AtomicCounter")
tds.hash, tds.vec = tds.Hash, tds.Vec

return tds
