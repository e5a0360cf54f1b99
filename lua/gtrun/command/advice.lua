-- Remedies for two first mistakes, of which Lua's own messages name only the symptom.

local stock = require("gtrun.base.stock")

local getinfo, getlocal = debug.getinfo, debug.getlocal
local pcall, searchpath, tostring, type = pcall, package.searchpath, tostring, type
local format, match = string.format, string.match

local DEEPEST = 200

---@param message string
---@return string? remedy if a bundled package was used before it was required
local function missingRequire(message)
  local name = match(message, "attempt to index a nil value %(global '([%w_]+)'%)$")
  local patterns = format("%s?.lua;%s?/init.lua", stock.folder, stock.folder)
  if name and searchpath(name, patterns) then
    return format('write %s = require("%s") first', name, name)
  end
end

local function field(object, key)
  return object[key]
end

---Looks at the call by which the script entered gtrun's code. `parent.forward(self, x)` is no mistake,
---and is told apart by its first argument, which has such a method.
---@return string? remedy if that called a method with a dot
local function missingColon()
  for level = 4, DEEPEST do -- above this function, its caller and the message handler
    local callee, caller = getinfo(level, "Sn"), getinfo(level + 1, "S")
    if not caller or callee.what ~= "C" and not stock.isSource(callee.source) then
      return nil
    elseif callee.what ~= "C" and caller.what ~= "C" and not stock.isSource(caller.source) then
      local first, object = getlocal(level, 1)
      local indexed, method = pcall(field, object, callee.name)
      local mistaken = callee.namewhat == "field" and first == "self" and not (indexed and method)
      return mistaken and format("call a method with a colon, as object:%s(...)", callee.name)
        or nil
    end
  end
end

---For a message handler to call directly, while the stack is still whole.
---@param problem any what was raised
---@return string message with a remedy, if there is one
return function(problem)
  local remedy = type(problem) == "string" and (missingRequire(problem) or missingColon())
  return remedy and problem .. "; " .. remedy or tostring(problem)
end
