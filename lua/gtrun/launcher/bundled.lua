-- How `require` finds the packages that come with gtrun.
--
-- They load in pieces, on first use, where Torch7 loaded each whole. So they are found whatever a
-- script has since done to package.path. Those that Torch7 did not install give way to any other
-- module of their name, since that is the one which the program was written for.

local locations = require("gtrun.core").locations
local search = require("gtrun.launcher.search")
local stock = require("gtrun.base.stock")

local ipairs, require, searchpath = ipairs, require, package.searchpath
local find, gmatch, match, concat = string.find, string.gmatch, string.match, table.concat

local M = {}

---@type table<string, boolean> bundled, but not part of Torch7's distribution, or only in part
local ADD_ONS = {}
for name in
  ([[
    class csvigo display graphicsmagick gt hdf5 iterm loadcaffe lua-utf8 meta nnx optnet snappy tds
    torchnet
  ]]):gmatch("%S+")
do
  ADD_ONS[name] = true
end

---@type table<string, string> name -> the module that stands in, where nothing else has that name
local STAND_INS = { bit32 = "gtrun.luajit.bit32", env = "torch" }

---@type table<string, boolean> the system's packages that `th` had loaded before any script began
local PRELOADED = { lfs = true, pl = true }

local TORCHNET_CLASSES = { dataset = true, engine = true, meter = true }

local OURS = ("%s?.lua;%s?/init.lua;%s/?.so"):format(stock.folder, stock.folder, locations.modules)

---@return string patterns of package.path and package.cpath, but for those of any copy of gtrun
local function otherPatterns()
  local others = {}
  for pattern in gmatch(package.path .. ";" .. package.cpath, "[^;]+") do
    if not searchpath("gtrun.base.stock", match(pattern, "^[^?]*") .. "?.lua") then
      others[#others + 1] = pattern
    end
  end
  return concat(others, ";")
end

---A package's modules go with it, so that the two versions are never mixed.
---@param name string
---@param root string the package
---@return string? file the program's own or an installed one
local function otherFile(name, root)
  local patterns, caller = otherPatterns(), search.caller() or ""
  local file = (searchpath(root, patterns) or search.nearby(root))
    and (searchpath(name, patterns) or search.nearby(name))
  if not file or root == "gt" and stock.isSource("@" .. caller) then
    return nil
  end
  -- A script called display.lua that requires "display" does not mean itself.
  local absolute = require("paths").concat
  return absolute(caller) ~= absolute(file) and file or nil
end

---@param name string
---@return function? loader
---@return string? file
local function searchBundled(name)
  local root = match(name, "^[^./]*")
  local file = ADD_ONS[root] and otherFile(name, root) or searchpath(name, OURS)
  if file and not find(name, "^[./]") then
    return search.load(name, file)
  end
end

---Torch7's packages kept their table in a module `env`, and torchnet each class in one of its own.
---@param name string
---@return string? package a bundled one that has all which that module had
local function wholeOf(name)
  local root, part = match(name, "^([^.]+)%.([^.]+)")
  local isWhole = part == "env" or root == "torchnet" and TORCHNET_CLASSES[part]
  return isWhole and searchpath(root, OURS) and root or nil
end

---Adds a searcher before those for files, and one after.
function M.install()
  local atStart = { package.path, package.cpath }
  table.insert(package.searchers, 2, searchBundled)
  table.insert(package.searchers, function(name)
    local standIn = STAND_INS[name] or wholeOf(name)
    if standIn then
      return function()
        return (require(standIn))
      end
    end
    for _, patterns in ipairs(PRELOADED[match(name, "^[^.]*")] and atStart or {}) do
      local file = searchpath(name, patterns)
      if file then
        return search.load(name, file)
      end
    end
  end)
end

return M
