-- How argcheck tells types. Scripts may replace these functions.

local find, getmetatable, rawget, type = string.find, getmetatable, rawget, type

local env = {}

---@param class any
---@return string?
local function nameOf(class)
  return type(class) == "table" and rawget(class, "__typename") or nil
end

---@param value any
---@return string name of its class, or its Lua type
function env.type(value)
  return nameOf(getmetatable(value)) or type(value)
end

---@param value any
---@param wanted string a Lua type, a class, or a pattern such as "torch.*Tensor"
---@return boolean
function env.istype(value, wanted)
  local class, isPattern = getmetatable(value), find(wanted, "[%%*+?^$%[]")
  local name = nameOf(class)
  while name do
    if name == wanted or isPattern and find(name, wanted) then
      return true
    end
    class = getmetatable(class)
    name = nameOf(class)
  end
  return type(value) == wanted
end

return env
