std = "lua54"
max_line_length = 110 -- StyLua wraps code at 100 columns, but leaves strings and comments alone
self = false
exclude_files = { "build", "build-*", ".tools", ".deps", "spec/conformance/scripts" }

-- Packages set these globals when they are loaded; scripts and specs read them.
local packages = { "torch", "nn", "optim", "cutorch", "cudnn", "nngraph", "image", "paths", "sys", "xlua" }
files["examples"] = { read_globals = packages }
files["bench"] = { read_globals = packages }
files["spec"] = { std = "+busted", read_globals = packages }

-- These change the standard library on purpose, or test that change.
files["lua/gtrun/luajit/init.lua"] = { globals = { "package", "string", "table" } }
files["spec/lua"] = { ignore = { "111", "113", "121", "122", "143" } }
