-- Makes Lua 5.4's standard library behave as scripts written for LuaJIT expect.
-- Only the launcher installs this; the bundled packages work without it.

local error, ipairs, load, next, pairs, pcall = error, ipairs, load, next, pairs, pcall
local require, select, tonumber, tostring, type = require, select, tonumber, tostring, type
local exp, log, modf, numberType, tointeger =
  math.exp, math.log, math.modf, math.type, math.tointeger
local find, format, gsub = string.find, string.format, string.gsub
local concat, insert, pack, unpack = table.concat, table.insert, table.pack, table.unpack
local getinfo, getmetatable, rawget, remove = debug.getinfo, getmetatable, rawget, table.remove

---@param value number a float
---@return string text as LuaJIT writes it: "5", not "5.0"
local function floatText(value)
  return value ~= value and "nan" or format("%.14g", value)
end

---@param value any
---@return integer? whole nil unless the value is a number, or reads as one, and fits
local function truncate(value)
  local number = tonumber(value)
  return number and tointeger((modf(number)))
end

---Passes on the results of a protected call to a stock function, or raises its error at the
---script's line. Must be tail-called by the function that replaces the stock one.
---@param name string
---@param ok boolean
---@param ... any
local function relay(name, ok, ...)
  if ok then
    return ...
  end
  local problem = ...
  if type(problem) == "string" then
    problem = gsub(problem, "^(bad argument #%d+ to )'[^']*'", "%1'" .. name .. "'")
  end
  error(problem, 2)
end

---@param name string
---@param stock function
---@param first integer position of the first argument that is truncated
---@param last integer
---@return function retry calls `stock` with those arguments truncated
local function withTruncation(name, stock, first, last)
  return function(...)
    local args = pack(...)
    for i = first, last do
      args[i] = truncate(args[i]) or args[i]
    end
    return relay(name, pcall(stock, unpack(args, 1, args.n)))
  end
end

---Lets a function of one result take fractions. Whole arguments cost only the first call.
---@param library table
---@param name string
---@param first integer
---@param last integer
local function acceptFractions(library, name, first, last)
  local stock = library[name]
  local retry = withTruncation(name, stock, first, last)
  library[name] = function(...)
    local ok, result = pcall(stock, ...)
    if ok then
      return result
    end
    return retry(...)
  end
end

local CONVERSION = "%%([-+ #0]*)(%d*)(%.?%d*)(.?)"

---@class gt.compat.Plan
---@field pattern string the format, without the flags on %s that Lua 5.4 refuses
---@field [integer] "whole"|"text"|false what each argument is converted to

---@param pattern string
---@param asFloat? table<integer, boolean> integer conversions to replace, for inf, NaN and 1e30
---@return gt.compat.Plan
local function planFormat(pattern, asFloat)
  local plan = {}
  plan.pattern = gsub(pattern, CONVERSION, function(flags, width, precision, letter)
    if letter == "%" then
      return nil
    end
    plan[#plan + 1] = letter == "s" and "text" or find(letter, "[cdiouxX]") and "whole" or false
    if letter == "s" then
      return "%" .. gsub(flags, "[^-]", "") .. width .. precision .. "s"
    elseif asFloat and asFloat[#plan] and (letter == "d" or letter == "i") then
      return "%" .. flags .. width .. ".0f"
    end
  end)
  return plan
end

---@type table<string, gt.compat.Plan> emptied by the collector
local plans = setmetatable({}, { __mode = "v" })

---@param pattern string
---@param ... any
---@return string
local function tolerantFormat(pattern, ...)
  if type(pattern) ~= "string" then
    return relay("format", pcall(format, pattern, ...))
  end
  local plan = plans[pattern] or planFormat(pattern)
  plans[pattern] = plan
  local args, asFloat = pack(...), nil
  for i = 1, #plan do
    local kind, value = plan[i], args[i]
    if kind == "text" and numberType(value) == "float" then
      args[i] = floatText(value)
    elseif kind == "whole" and numberType(value) ~= "integer" and tonumber(value) then
      local whole = truncate(value)
      if not whole then
        asFloat = asFloat or {}
        asFloat[i] = true
      end
      args[i] = whole or value ~= value and math.abs(value) or value
    end
  end
  plan = asFloat and planFormat(pattern, asFloat) or plan
  return relay("format", pcall(format, plan.pattern, unpack(args, 1, args.n)))
end

---@param list table
---@param separator? string
---@param first? number
---@param last? number
---@return string
local function bareConcat(list, separator, first, last)
  first, last = truncate(first) or first, truncate(last) or last
  if type(list) == "table" and numberType(first or 1) and numberType(last or 1) then
    local texts
    last = last or #list
    for i = first or 1, last do
      local value = list[i]
      if numberType(value) == "float" then
        texts = texts or setmetatable({}, { __index = list })
        texts[i] = floatText(value)
      elseif value == nil then
        break
      end
    end
    list = texts or list
  end
  return relay("concat", pcall(concat, list, separator, first, last))
end

---table.insert, which in 5.1 may also put a value past the end of a list.
---@param list table
---@param ... any
local function tolerantInsert(list, ...)
  local ok, problem = pcall(insert, list, ...)
  if ok then
    return
  end
  local position, value = ...
  position = select("#", ...) == 2 and type(list) == "table" and truncate(position)
  if not position then
    return relay("insert", false, problem)
  elseif position > #list then
    list[position] = value
    return
  end
  return relay("insert", pcall(insert, list, position, value))
end

---table.remove, which in 5.1 passes over a position outside the list.
---@param list table
---@param position? number
---@return any
local function tolerantRemove(list, position)
  if type(list) == "table" then
    local whole = position == nil and #list or truncate(position)
    if whole and (whole < 1 or whole > #list) then
      return
    elseif whole then
      return remove(list, whole)
    end
  end
  return relay("remove", pcall(remove, list, position))
end

---string.gsub, in whose replacement 5.1 lets "%" stand before any character.
---@param text string
---@param pattern string
---@param replacement any
---@param limit? number
---@return string
---@return integer
local function tolerantGsub(text, pattern, replacement, limit)
  local kind = type(replacement)
  limit = limit and truncate(limit) or limit
  if kind == "function" and type(text) == "string" then -- its errors keep their traceback
    return gsub(text, pattern, replacement, limit)
  elseif kind == "string" and find(replacement, "%%[^%d%%]") then
    replacement = gsub(replacement, "%%(.)", function(character)
      return find(character, "[^%d%%]") and character
    end)
  elseif numberType(replacement) == "float" then
    replacement = floatText(replacement)
  end
  return relay("gsub", pcall(gsub, text, pattern, replacement, limit))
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
  local stockPrint = print
  function _G.tostring(value)
    return numberType(value) == "float" and floatText(value) or tostring(value)
  end
  function _G.print(...)
    local args = pack(...)
    for i = 1, args.n do
      if numberType(args[i]) == "float" then
        args[i] = floatText(args[i])
      end
    end
    stockPrint(unpack(args, 1, args.n))
  end
  -- io.write needs nothing: in Lua 5.4 it writes whole floats bare already.
  string.format, table.concat, table.insert = tolerantFormat, bareConcat, tolerantInsert
  acceptFractions(string, "sub", 2, 3)
  acceptFractions(string, "rep", 2, 2)
  acceptFractions(math, "random", 1, 2)
  string.gsub, table.remove = tolerantGsub, tolerantRemove
  local randomseed = math.randomseed
  rawset(math, "randomseed", function(...)
    local seed = tonumber((...))
    if seed and not tointeger(seed) then -- every bit counts: os.clock() is a common seed
      return randomseed((string.unpack("j", string.pack("n", seed))))
    end
    return relay("randomseed", pcall(randomseed, ...))
  end)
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

local GLOBALS = { unpack = unpack }

function GLOBALS.loadstring(text, name)
  return load(text, name)
end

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

local MATH = { atan2 = math.atan, mod = math.fmod }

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
  addMissing(_G, GLOBALS)
  addMissing(math, MATH)
  addMissing(table, TABLE)
  addMissing(string, { gfind = string.gmatch })
  addMissing(package, { loaders = package.searchers, seeall = seeAll })
  installNumberRules()
  local difftime = os.difftime
  rawset(os, "difftime", function(later, earlier)
    return relay("difftime", pcall(difftime, truncate(later), truncate(earlier or 0)))
  end)
  _G.getmetatable = visibleMetatable
  package.preload.bit = function()
    return (require("gtrun.luajit.bit"))
  end
  require("gtrun.base.lazy").globals({ bit = "bit" })
end
