-- The class package: named classes with single inheritance, apart from torch.class.

local errors = require("gtrun.base.errors")

local getmetatable, next, rawget, rawset, setmetatable, type =
  getmetatable, next, rawget, rawset, setmetatable, type

local class = {}

---@type table<string, table> metatables by name
local known = {}

---@param name string
---@return table? metatable
function class.metatable(name)
  return known[name]
end

---@param name string
---@return table object on which `__init` has not been called
function class.factory(name)
  if not known[name] then
    errors.raise("class.factory: no class is named %s", name)
  end
  return setmetatable({}, known[name])
end

---@param name string
---@param parentName? string
---@return table constructor call it to make an object; its fields are the methods
---@return table? parent
function class.new(name, parentName)
  local parent = known[parentName]
  if type(name) ~= "string" then
    errors.raise("class: expected a name, got %s", errors.describe(name))
  elseif known[name] then
    errors.raise("class: %s is already defined", name)
  elseif parentName ~= nil and not parent then
    errors.raise("class: the parent of %s, %s, is not the name of a class", name, parentName)
  end
  local methods = {}
  for key, value in next, parent or {} do -- Lua does not inherit metamethods
    methods[key] = type(key) == "string" and key:find("^__") and key ~= "__init" and value or nil
  end
  methods.__typename, methods.__index = name, methods
  function methods.new(...)
    local object = setmetatable({}, methods)
    if methods.__init then
      methods.__init(object, ...)
    end
    return object
  end
  known[name] = setmetatable(methods, parent)
  local constructor = setmetatable({}, {
    __index = methods,
    __newindex = function(_, key, value)
      rawset(methods, key, value)
    end,
    __call = function(_, ...)
      return methods.new(...)
    end,
  })
  return constructor, parent
end

---@param object any
---@return string name of its class, or its Lua type
function class.type(object)
  local methods = getmetatable(object)
  return type(methods) == "table" and rawget(methods, "__typename") or type(object)
end

---@param object any
---@param name string
---@return boolean belongs to that class or to one derived from it
function class.istype(object, name)
  local methods = getmetatable(object)
  while type(methods) == "table" do
    if rawget(methods, "__typename") == name then
      return true
    end
    methods = getmetatable(methods)
  end
  return class.type(object) == name
end

return setmetatable(class, {
  __call = function(_, ...)
    return class.new(...)
  end,
})
