-- The launcher's addition to `require`: it also looks beside the file that calls it.

local source = require("gtrun.launcher.source")
local stock = require("gtrun.base.stock")

local error, ipairs, require = error, ipairs, require
local find, format, gsub, match = string.find, string.format, string.gsub, string.match
local concat, getinfo, open, searchpath = table.concat, debug.getinfo, io.open, package.searchpath

local M = {}

---For searchers. The nearest Lua function above `require` decides, so `pcall(require, name)` works.
---@return string? file that is calling `require`; nil for code from a string or the prompt
function M.caller()
  local level, above = 2, false
  local frame = getinfo(level, "Sf")
  while frame and not (above and frame.what ~= "C") do
    level, above = level + 1, above or frame.func == require
    frame = getinfo(level, "Sf")
  end
  return frame and match(frame.source, "^@(.*)")
end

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
local function loadLibrary(name, file)
  local path = find(file, "/") and file or "./" .. file -- or the loader would search for it
  local whole = gsub(match(name, "^[./]*([^-]*)"), "[./]", "_") -- as Lua's own searcher has it
  local last = match(name, "[^./]*$")
  local loader = package.loadlib(path, "luaopen_" .. whole)
    or package.loadlib(path, "luaopen_" .. match(last, "[^-]*$")) -- lua-utf8 has luaopen_utf8
  if loader then
    return loader
  end
  return package.loadlib(path, "luaopen_" .. match(last, "^[^-]*"))
end

---What a searcher returns for a file of Lua or a C library. Raises if it does not load.
---@param name string
---@param file string
---@return function loader
---@return string file
function M.load(name, file)
  local loader, problem
  if find(file, "%.so$") then
    -- A module that was built on TH finds that library by its name once it is loaded. Its opening
    -- function runs as a call, like the functions that it registers.
    local th = not find(name, "^gtrun%.") and require("gtrun.native.th")
    loader, problem = loadLibrary(name, file)
    loader = loader and th and th.wrap(loader) or loader
  else
    loader, problem = source.loadModule(file)
  end
  if not loader then
    if find(problem or "", "libTHC?%.so") or find(problem or "", "libluaT%.so") then
      problem = problem .. '\n\tIt was built for Torch7. Build it again after: eval "$(gtrun env)"'
    end
    error(format("error loading module '%s' from file '%s':\n\t%s", name, file, problem), 0)
  end
  return loader, file
end

---Tries the working directory and the caller's; the caller's first for "./name" and "../name".
---@param name string
---@return string? file
---@return string? tried the places, if there is none
function M.nearby(name)
  local caller = M.caller()
  local beside = caller and not stock.isSource("@" .. caller) and match(caller, "^(.*/)")
  local folders = { "" }
  if beside and not find(name, "^/") then
    folders = find(name, "^%.%.?/") and { beside, "" } or { "", beside }
  end
  local tried = {}
  for _, folder in ipairs(folders) do
    for _, candidate in ipairs(candidates(name)) do
      local handle <close> = open(folder .. candidate)
      if handle then
        return folder .. candidate
      end
      tried[#tried + 1] = format("no file '%s'", folder .. candidate)
    end
  end
  return nil, concat(tried, "\n\t")
end

---@param relative boolean whether it takes the names that start with "./" or "../", or the others
---@return function searcher
local function searcher(relative)
  return function(name)
    if (find(name, "^%.%.?/") ~= nil) == relative then
      local file, tried = M.nearby(name)
      if file then
        return M.load(name, file)
      end
      return tried
    end
  end
end

---@param name string
---@return function? loader
---@return string? file
local function searchLibraries(name)
  local file = searchpath(name, package.cpath)
  -- The system's own libraries know nothing of TH, and a file of Lua comes first.
  if file and not find(file, "^/usr/lib/") and not searchpath(name, package.path) then
    return M.load(name, file)
  end
end

---Names that start with "./" or "../" are searched for first, since Lua's own searcher would read
---their dots as slashes and find another file; all other names last.
function M.install()
  table.insert(package.searchers, 2, searchLibraries)
  table.insert(package.searchers, 2, searcher(true))
  table.insert(package.searchers, searcher(false))
end

return M
