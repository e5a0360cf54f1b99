-- What a script finds in place when it starts, as under Torch7's `th` command.

local require, select, type = require, select, type
local pack, unpack = table.pack, table.unpack

local PENLIGHT = [[
  Date List Map MultiMap OrderedMap Set app array2d class comprehension config data dir file func
  input lapp lexer luabalanced operator path permute pretty seq sip stringio stringx tablex
  template test text types url utils xml
]]

---@return table<string, string> modules by the name of their global
local function deferredModules()
  local modules = { dok = "dok", lfs = "lfs", paths = "paths", sys = "sys", xlua = "xlua" }
  modules.jit = "jit"
  for name in PENLIGHT:gmatch("%S+") do
    modules[name] = "pl." .. name
  end
  return modules
end

---@param plainPrint function
---@return function print that also shows what tables hold
local function expandingPrint(plainPrint)
  return function(...)
    local args = pack(...)
    for i = 1, select("#", ...) do
      if type(args[i]) == "table" then
        args[i] = require("gtrun.base.pretty").text(args[i])
      end
    end
    plainPrint(unpack(args, 1, args.n))
  end
end

---Prepares this Lua state for a script. A second call does nothing.
return function()
  if rawget(_G, "include") then
    return
  end
  -- torch comes first, so that it keeps the stock functions and not the slower, tolerant ones.
  _G.torch = require("torch")
  require("gtrun.luajit")()
  require("gtrun.base.lazy").globals(deferredModules())
  require("gtrun.launcher.penlight")()
  require("gtrun.launcher.source").install()
  require("gtrun.launcher.search").install()
  require("gtrun.launcher.bundled").install()
  require("gtrun.launcher.rocks").install()
  require("gtrun.launcher.globals").shieldLibraries()
  require("gtrun.launcher.conveniences")()
  package.preload.jit = function()
    return (require("gtrun.luajit.jit"))
  end
  _G.print = expandingPrint(print)
  rawset(string, "split", require("xlua.split"))

  ---Runs a file that lies beside the calling one.
  ---@param file string
  function _G.include(file)
    return require("paths").dofile(file) -- a tail call, so the caller stays the script
  end
end
