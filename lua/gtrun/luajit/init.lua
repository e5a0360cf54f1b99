-- Makes Lua 5.4's standard library behave as scripts written for LuaJIT expect.
-- Only the launcher installs this; the bundled packages work without it.

local joins = require("gtrun.luajit.joins")
local native = require("gtrun.native.luajit")

local error, ipairs, next, pairs, rawget, rawset = error, ipairs, next, pairs, rawget, rawset
local require, tonumber, tostring, type = require, tonumber, tostring, type
local exp, log, modf, tointeger = math.exp, math.log, math.modf, math.tointeger
local format, pack, unpack = string.format, table.pack, table.unpack
local getinfo, getmetatable = debug.getinfo, getmetatable

-- The functions that take numbers as LuaJIT's do, by library. A letter stands for each argument:
-- with s a whole float is written bare, with i a fraction is truncated, and * is any number of i.
-- src/modules/luajit has what else some of them need.
local LENIENT = {
  _G = { tonumber = "si", tostring = "" },
  math = { fmod = "", ldexp = "-i", max = "", min = "", random = "ii" },
  os = { date = "si", difftime = "ii" },
  string = {
    byte = "sii",
    char = "*",
    find = "ssi",
    format = "",
    gmatch = "ssi",
    gsub = "sssi",
    len = "s",
    lower = "s",
    match = "ssi",
    rep = "sis",
    reverse = "s",
    sub = "sii",
    upper = "s",
  },
  table = { concat = "-sii", insert = "", remove = "", unpack = "-ii" },
}

---@param value any
---@return integer? whole nil unless the value is a number, or reads as one, and fits
local function truncate(value)
  local number = tonumber(value)
  return number and tointeger((modf(number)))
end

---A class without a parent has a metatable here, and had none in Torch7. Scripts climb to the end.
---@param value any
---@return any
local function visibleMetatable(value)
  local meta = getmetatable(value)
  if type(meta) == "table" and rawget(meta, "__rootOfClasses") then
    return nil
  end
  return meta
end

local function installNumberRules()
  for name, signatures in pairs(LENIENT) do
    local library = package.loaded[name]
    for field, signature in pairs(signatures) do
      rawset(library, field, native.lenient(field, library[field], signature))
    end
  end
  -- io.write needs nothing: in Lua 5.4 it writes whole floats bare already.
  local stockPrint, spell = print, _G.tostring
  function _G.print(...)
    local args = pack(...)
    for i = 1, args.n do
      if type(args[i]) == "number" then
        args[i] = spell(args[i])
      end
    end
    stockPrint(unpack(args, 1, args.n))
  end
  local randomseed, difftime = math.randomseed, os.difftime
  rawset(math, "randomseed", function(...)
    local seed = tonumber((...))
    if seed and not tointeger(seed) then -- every bit counts: os.clock() is a common seed
      return randomseed((string.unpack("j", string.pack("n", seed))))
    end
    return randomseed(...)
  end)
  rawset(os, "difftime", function(later, earlier)
    return difftime(later, earlier or 0)
  end)
end

---Rewritten code finds its `..` in the metatable of strings, also in one that a script sets.
local function installJoins()
  local setMetatable = debug.setmetatable
  rawset(debug, "setmetatable", function(value, ...)
    setMetatable(value, ...)
    if type(value) == "string" then
      joins.install()
    end
    return value
  end)
  _G.load = joins.load
  joins.install()
end

---@param name string
---@param target function|integer|nil a function, or a level of the stack of `name`'s caller
---@return function
local function functionAt(name, target)
  if type(target) == "function" then
    return target
  end
  local level = truncate(target or 1)
  local frame = level and level >= 1 and getinfo(level + 2, "f")
  if not frame then
    error(format("%s: expected a function or a stack level, got %s", name, tostring(target)), 3)
  end
  return frame.func
end

local GLOBALS = { loadstring = joins.load }

function GLOBALS.getfenv(target)
  return target == 0 and _G
    or require("gtrun.luajit.environment").get(functionAt("getfenv", target))
end

function GLOBALS.setfenv(target, environment)
  if type(environment) ~= "table" then
    error("setfenv: expected a table as the environment, got " .. type(environment), 2)
  end
  local func = functionAt("setfenv", target)
  require("gtrun.luajit.environment").set(func, environment)
  return func
end

---Makes the rest of the calling file define its globals in a module of that name.
---@param name string
---@param ... any functions to call with the module, such as package.seeall
function GLOBALS.module(name, ...)
  if type(name) ~= "string" then
    error("module: expected a string as the name, got " .. type(name), 2)
  end
  local module = package.loaded[name]
  if type(module) ~= "table" then
    module = _G
    for part in name:gmatch("[^.]+") do
      if rawget(module, part) == nil then
        module[part] = {}
      end
      module = module[part]
      if type(module) ~= "table" then
        error(format("module: the name '%s' is taken by a %s", name, type(module)), 2)
      end
    end
    package.loaded[name] = module
  end
  module._M, module._NAME, module._PACKAGE = module, name, name:match("^.*%.") or ""
  require("gtrun.luajit.environment").set(functionAt("module", 1), module)
  for _, option in ipairs({ ... }) do
    if type(option) == "function" then -- `module(...)` also passes on the file's name
      option(module)
    end
  end
end

---@param module table
local function seeAll(module)
  local meta = getmetatable(module) or {}
  meta.__index = _G
  setmetatable(module, meta)
end

local MATH = { atan2 = math.atan }

function MATH.pow(x, y)
  return x ^ y
end

function MATH.log10(x)
  return log(x, 10)
end

function MATH.cosh(x)
  return (exp(x) + exp(-x)) / 2
end

function MATH.sinh(x)
  -- Near 0 the difference cancels, and two terms of the series are exact.
  return math.abs(x) < 1e-4 and x + x ^ 3 / 6 or (exp(x) - exp(-x)) / 2
end

function MATH.tanh(x)
  return math.abs(x) > 20 and (x > 0 and 1.0 or -1.0) or MATH.sinh(x) / MATH.cosh(x)
end

function MATH.ldexp(x, exponent)
  local half = exponent // 2 -- 2 ^ exponent alone may overflow where the result does not
  return x * 2.0 ^ half * 2.0 ^ (exponent - half)
end

function MATH.frexp(x)
  if x == 0 or x - x ~= 0 then
    return x, 0
  end
  local exponent = math.floor(log(math.abs(x), 2)) + 1
  if math.abs(MATH.ldexp(x, -exponent)) < 0.5 then -- the logarithm was rounded up
    exponent = exponent - 1
  end
  return MATH.ldexp(x, -exponent), exponent
end

local TABLE = {}

function TABLE.getn(list)
  return #list
end

function TABLE.maxn(list)
  local largest = 0
  for key in next, list do
    if type(key) == "number" and key > largest then
      largest = key
    end
  end
  return largest
end

for name, iterate in pairs({ foreach = pairs, foreachi = ipairs }) do
  TABLE[name] = function(list, visit)
    for key, value in iterate(list) do
      local result = visit(key, value)
      if result ~= nil then
        return result
      end
    end
  end
end

---Some builds of Lua 5.4 still have the old maths functions; theirs are kept.
---@param library table
---@param names table<string, any>
local function addMissing(library, names)
  for name, value in pairs(names) do
    if rawget(library, name) == nil then
      library[name] = value
    end
  end
end

---Changes the standard library of this Lua state. A second call does nothing.
return function()
  if rawget(package, "loaders") then
    return
  end
  require("gtrun.luajit.originals")
  installNumberRules()
  installJoins()
  addMissing(_G, GLOBALS)
  addMissing(_G, { unpack = table.unpack })
  addMissing(math, MATH)
  addMissing(math, { mod = math.fmod })
  addMissing(table, TABLE)
  addMissing(string, { gfind = string.gmatch })
  addMissing(package, { loaders = package.searchers, seeall = seeAll })
  _G.getmetatable = visibleMetatable
  package.preload.bit = function()
    return (require("gtrun.luajit.bit"))
  end
  require("gtrun.base.lazy").globals({ bit = "bit" })
end
