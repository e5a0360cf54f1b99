-- The launcher's addition to `require`: it also looks beside the file that calls it.

local stock = require("gtrun.base.stock")

local error, ipairs, require = error, ipairs, require
local find, format, gsub, match = string.find, string.format, string.gsub, string.match
local concat, open = table.concat, io.open

local M = {}

---@param name string
---@return string[] files relative to a directory that is searched
local function candidates(name)
  local prefix, rest = match(name, "^([./]*/)(.*)$")
  prefix, rest = prefix or "", rest or name
  local stem = prefix .. gsub(rest, "%.", "/")
  local files = { stem .. ".lua", stem .. "/init.lua", stem .. ".so" }
  files[#files + 1] = find(name, "%.lua$") and name or nil
  return files
end

---@param name string
---@param file string
---@return function? loader
---@return string? problem
local function loadModule(name, file)
  if not find(file, "%.so$") then
    return require("gtrun.launcher.source").loadfile(file)
  end
  local path = find(file, "/") and file or "./" .. file -- or the loader would search for it
  local whole = gsub(match(name, "^[./]*([^-]*)"), "[./]", "_") -- as Lua's own searcher has it
  local loader = package.loadlib(path, "luaopen_" .. whole)
  if loader then
    return loader
  end
  return package.loadlib(path, "luaopen_" .. match(match(name, "[^./]*$"), "^[^-]*"))
end

---Tries the working directory and the caller's. Must be tail-called by a searcher.
---@param name string
---@param callerFirst boolean
---@return function|string loader or the places tried
---@return string? file
local function searchNearby(name, callerFirst)
  local beside = match(stock.callingFile(2) or "", "^(.*/)")
  local folders = { "" }
  if beside and not find(name, "^/") then
    folders = callerFirst and { beside, "" } or { "", beside }
  end
  local tried = {}
  for _, folder in ipairs(folders) do
    for _, candidate in ipairs(candidates(name)) do
      local file = folder .. candidate
      local handle = open(file)
      if handle then
        handle:close()
        local loader, problem = loadModule(name, file)
        if not loader then
          error(format("error loading module '%s' from file '%s':\n\t%s", name, file, problem), 0)
        end
        return loader, file
      end
      tried[#tried + 1] = format("no file '%s'", file)
    end
  end
  return concat(tried, "\n\t")
end

---Adds two searchers. Names that start with "./" or "../" come first, since Lua's own searcher
---would read their dots as slashes and find another file; all other names come last.
function M.install()
  local searchers = package.searchers
  table.insert(searchers, 2, function(name)
    if find(name, "^%.%.?/") then
      return searchNearby(name, true)
    end
  end)
  table.insert(searchers, function(name)
    if not find(name, "^%.%.?/") then
      return searchNearby(name, false)
    end
  end)
end

return M
