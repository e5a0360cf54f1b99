-- Opens the system's lua-cjson. It decodes 1 as the float 1.0, which Lua 5.4 prints with its
-- fraction in names and logs, so whole numbers are turned into integers.

local errors = require("gtrun.base.errors")

local abs, error, next, toInteger, type = math.abs, error, next, math.tointeger, type
local package, pcall = package, pcall

---@param value any changed in place
---@return any
local function withIntegers(value)
  if type(value) == "number" then
    return abs(value) <= 2 ^ 53 and toInteger(value) or value
  elseif type(value) == "table" then
    for key, item in next, value do
      value[key] = withIntegers(item)
    end
  end
  return value
end

---@param succeeded boolean
---@param value any
---@param ... any cjson.safe's message
---@return any ...
local function decoded(succeeded, value, ...)
  if not succeeded then
    errors.raise("cjson.decode: %s", value)
  end
  return withIntegers(value), ...
end

---@param module table
---@return table module
local function wrap(module)
  local decode, new = module.decode, module.new
  function module.decode(...)
    return decoded(pcall(decode, ...))
  end
  function module.new()
    return wrap(new())
  end
  return module
end

---@param entry string the name of the library's opening function
---@return table module
return function(entry)
  local file = package.searchpath("cjson", package.cpath)
  if not file then
    error(
      "cjson: lua-cjson for Lua 5.4 is not installed (on Debian and Ubuntu: apt install lua-cjson)",
      0
    )
  end
  local open, problem = package.loadlib(file, entry)
  if not open then
    error("cjson: " .. problem, 0)
  end
  return wrap(open())
end
