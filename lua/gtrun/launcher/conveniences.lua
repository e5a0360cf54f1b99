-- Small things that Torch7's `th` gave every script, from its trepl and xlua packages.

local errors = require("gtrun.base.errors")

local getmetatable, ipairs, pairs, rawget, rawset, require =
  getmetatable, ipairs, pairs, rawget, rawset, require
local tonumber, type = tonumber, type

---Makes `"%d of %s" % { 1, "a" }` format, by Penlight's rules. Numbers in strings keep arithmetic.
local function installFormatOperator()
  local strings = getmetatable("")
  local remainder, interpolate = strings.__mod, nil
  local function operator(text, values)
    if type(text) ~= "string" or tonumber(text) and tonumber(values) then
      return remainder(text, values)
    elseif not interpolate then
      local install = require("pl.stringx").format_operator or require("pl.text").format_operator
      install()
      interpolate, strings.__mod = strings.__mod, operator
    end
    return interpolate(text, values)
  end
  strings.__mod = operator
end

---@param list any[]
---@param first? integer 1 by default, as is count
---@param count? integer
---@return any[] others the list without that stretch
---@return any[] stretch
local function splice(list, first, count)
  local others, stretch = {}, {}
  first = first or 1
  for i, value in ipairs(list) do
    local part = i >= first and i < first + (count or 1) and stretch or others
    part[#part + 1] = value
  end
  return others, stretch
end

---@param list any[]
---@param keyOf? fun(value: any): any what makes two values the same
---@param merge? fun(later: any, earlier: any): any by default the later one stays
---@return any[] distinct in the order in which they first occur
local function prune(list, keyOf, merge)
  local distinct, places = {}, {}
  for _, value in ipairs(list) do
    local key = keyOf and keyOf(value) or value
    if places[key] and merge then
      value = merge(value, distinct[places[key]])
    end
    places[key] = places[key] or #distinct + 1
    distinct[places[key]] = value
  end
  return distinct
end

local GLOBALS = {}

---Makes each field of a package a global.
---@param name string
---@param overwrite? boolean also where there is such a global
function GLOBALS.import(name, overwrite)
  local loaded = require(name)
  local fields = rawget(_G, name) or loaded
  for key, value in pairs(type(fields) == "table" and fields or {}) do
    if overwrite or not _G[key] then
      _G[key] = value
    end
  end
end

---@param depth number how many levels of a table `print` shows
function GLOBALS.setprintlevel(depth)
  if type(depth) ~= "number" or depth < 0 then
    errors.raise("setprintlevel: expected a number from 0, got %s", errors.describe(depth))
  end
  require("gtrun.base.pretty").depth = depth
end

---Prints the reference for a layer, a function, a package or an object, or searches it for a word.
---@param subject? any
function GLOBALS.help(subject)
  require("gtrun.manual.help").show(subject)
end

function GLOBALS.xprint(...)
  return print(...)
end

for name, field in pairs({ xerror = "error", xrequire = "require" }) do
  GLOBALS[name] = function(...)
    return require("xlua")[field](...)
  end
end

return function()
  installFormatOperator()
  rawset(table, "splice", splice)
  rawset(table, "prune", prune)
  for name, value in pairs(GLOBALS) do
    rawset(_G, name, rawget(_G, name) or value)
  end
end
