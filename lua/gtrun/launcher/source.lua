-- Loads scripts under the launcher: `require`, `dofile` and `loadfile` give them LuaJIT's `..`.

local stock = require("gtrun.base.stock")
local joins = require("gtrun.luajit.joins")

local error, ipairs, loadfile, type = error, ipairs, loadfile, type
local find, gsub, getinfo, open = string.find, string.gsub, debug.getinfo, io.open

local source = {}

---@param name? string standard input by default
---@param ... any as for `loadfile`
---@return function? chunk
---@return string? problem
function source.loadfile(name, ...)
  local file <close> = type(name) == "string" and open(name, "rb") or nil
  local text = file and file:read("a") or name == nil and io.stdin:read("a")
  if not text then
    return loadfile(name, ...) -- which says why
  end
  text = gsub(gsub(text, "^\239\187\191", ""), "^#[^\n]*", "")
  return joins.load(gsub(text, "^\n\27", "\27"), name and "@" .. name or "=stdin", ...)
end

local function results(...)
  return ...
end

---@param name? string
---@return any ...
local function dofile(name)
  local chunk, problem = source.loadfile(name)
  if not chunk then
    error(problem, 0)
  end
  return results(chunk()) -- no tail call, so that the stack is as deep as under Lua's own
end

---gtrun's packages and the system's are written for Lua 5.4.
---@param file string
---@return boolean
local function isModern(file)
  return stock.isSource("@" .. file) or find(file, "/usr/share/lua/", 1, true) ~= nil
end

---@param file string
---@return function? chunk
---@return string? problem
function source.loadModule(file)
  return (isModern(file) and loadfile or source.loadfile)(file)
end

function source.install()
  _G.loadfile, _G.dofile = source.loadfile, dofile
  for index, searcher in ipairs(package.searchers) do
    package.searchers[index] = function(name)
      local loader, file = searcher(name)
      local info = type(loader) == "function" and type(file) == "string" and getinfo(loader, "S")
      if info and info.what == "main" and info.source == "@" .. file and not isModern(file) then
        return source.loadfile(file) or loader, file
      end
      return loader, file
    end
  end
end

return source
