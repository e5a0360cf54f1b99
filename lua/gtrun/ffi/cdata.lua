-- Loads cffi-lua, and makes its values behave as LuaJIT's do in the ways that scripts rely on.
--
-- Lua 5.4 cannot make a userdata equal to nil or to a number, as a NULL pointer and a 64-bit integer
-- were in LuaJIT. So C's values become nil and plain integers as they reach Lua.

local cffi = require("cffi")
local tensorOf = require("gtrun.ffi").tensorOf
local th = require("gtrun.native.th")

local error, getmetatable, next, pcall, select, tostring, type =
  error, getmetatable, next, pcall, select, tostring, type
local modf, numberType, pack, unpack = math.modf, math.type, table.pack, table.unpack
local gsub, match = string.gsub, string.match
local NULL, toNumber = cffi.nullptr, cffi.tonumber

local cdata = {}

---@type table<integer, torch.Tensor> a tensor on each device whose addresses Lua has been given
cdata.devices = {}

---@param value any from C
---@return any
function cdata.plain(value)
  if type(value) ~= "userdata" or getmetatable(value) ~= "ffi" then
    return value
  end
  return value ~= NULL and (toNumber(value) or value) or nil
end

---@param value any
---@return any value without its fraction, if it is a number
function cdata.whole(value)
  return numberType(value) == "float" and modf(value) // 1 | 0 or value
end

local plain, whole = cdata.plain, cdata.whole

---@type table the metatable of every value of cffi's
local meta = debug.getmetatable(NULL)
local index, newIndex, call, add, subtract =
  meta.__index, meta.__newindex, meta.__call, meta.__add, meta.__sub

function meta.__index(object, key)
  if type(key) == "string" and tensorOf[object] then
    th.pin(tensorOf[object])
  end
  return plain(index(object, whole(key)))
end

function meta.__newindex(object, key, value)
  newIndex(object, whole(key), value)
end

function meta.__add(a, b)
  return plain(add(whole(a), whole(b)))
end

function meta.__sub(a, b)
  return plain(subtract(whole(a), whole(b)))
end

---@param pointerType string
---@return string
local function signless(pointerType)
  return (gsub(gsub(gsub(pointerType, "%a*signed ", ""), "const ", ""), "long long", "long"))
end

---LuaJIT passes an `unsigned char *` for a `char *`, and the like. cffi refuses before it calls.
---@param problem any
---@param arguments table
---@return boolean loosened whether it made a `void *` of an argument that was refused for its sign
local function loosen(problem, arguments)
  local given, wanted = match(tostring(problem), "convert '([%a ]+) [*%[].-' to '(.-) %*'$")
  if not given or signless(given) ~= signless(wanted) then
    return false
  end
  for i = 1, arguments.n do
    local isTyped = getmetatable(arguments[i]) == "ffi" and not cffi.istype("void *", arguments[i])
    if isTyped and pcall(cffi.new, given .. " *", arguments[i]) then
      arguments[i] = cffi.cast("void *", arguments[i])
      return true
    end
  end
  return false
end

---@param func userdata
---@param ... any
---@return any
local function invoke(func, ...)
  local ok, result = pcall(call, func, ...)
  local arguments = not ok and pack(...) --[[@as table]]
  while not ok do
    if not loosen(result, arguments) then
      error(result, 0)
    end
    ok, result = pcall(call, func, unpack(arguments, 1, arguments.n))
  end
  return plain(result)
end

-- A C function borrows its tensors, and keeps its kernels in order, as a module's function does.
meta.__call = th.wrap(function(func, ...)
  for i = 1, select("#", ...) do
    local tensor = tensorOf[select(i, ...) or false]
    if tensor then
      th.struct(tensor)
    end
  end
  for _, tensor in next, cdata.devices do
    th.struct(tensor)
  end
  return invoke(func, ...)
end)

return cdata
