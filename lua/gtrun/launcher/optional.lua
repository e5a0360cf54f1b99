-- Packages that a Torch7 installation might or might not have had. An old program may well have a
-- file of its own with such a name, and that file is the one it means.

local stock = require("gtrun.base.stock")

local error, loadfile, require, searchpath = error, loadfile, require, package.searchpath
local format, match = string.format, string.match

---@type table<string, boolean> bundled, but not part of Torch7's distribution
local ADD_ONS = {}
for name in
  ([[
    class csvigo display graphicsmagick hdf5 iterm loadcaffe lua-utf8 meta optnet snappy tds torchnet
  ]]):gmatch("%S+")
do
  ADD_ONS[name] = true
end

---@type table<string, string> name -> the module that stands in, where nothing else has that name
local STAND_INS = { bit32 = "gtrun.luajit.bit32", env = "torch" }

local HERE = "./?.lua;./?/init.lua"

---A package's modules go with it, so that the two versions are never mixed.
---@param name string
---@return function? loader
---@return string? file
local function searchOwnFirst(name)
  local root = match(name, "^[^.]*")
  local file = ADD_ONS[root] and searchpath(root, HERE) and searchpath(name, HERE)
  if not file then
    return nil
  end
  local caller, paths = stock.callingFile(2), require("paths")
  -- A script called display.lua that requires "display" does not mean itself.
  if caller and (stock.isSource("@" .. caller) or paths.concat(caller) == paths.concat(file)) then
    return nil
  end
  local loader, problem = loadfile(file)
  if not loader then
    error(format("error loading module '%s' from file '%s':\n\t%s", name, file, problem), 0)
  end
  return loader, file
end

---@param name string
---@return function? loader
local function searchStandIns(name)
  return STAND_INS[name] and function()
    return (require(STAND_INS[name]))
  end
end

---Adds a searcher before those for files, and one after.
return function()
  table.insert(package.searchers, 2, searchOwnFirst)
  table.insert(package.searchers, searchStandIns)
end
