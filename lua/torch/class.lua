-- Torch7's class system: torch.class and the functions that look classes up by name.
--
-- A class is the metatable of its instances and its own __index, and falls back to its parent
-- through a second metatable, so finding a method runs no function. That second metatable also
-- sees each new field of the class: a metamethod is installed only once its hook (__call__,
-- __index__, ...) has been defined, and classes without hooks pay nothing for them.

local stock = require("gtrun.base.stock")

local error, ipairs, pairs, rawequal, rawget, rawset =
  error, ipairs, pairs, rawequal, rawget, rawset
local require, select, setmetatable, type = require, select, setmetatable, type
local find, format, gmatch, match = string.find, string.format, string.gmatch, string.match
local getinfo, metatableOf = debug.getinfo, debug.getmetatable
local globals, loaded, registry = _G, package.loaded, debug.getregistry()

---@class torch.Object
---@field __typename string
---@field __version integer

---@type table<string, string> hook name -> the metamethod that it stands for
local EVENTS = {}
for event in
  gmatch("index newindex call len add sub mul div idiv mod pow unm concat eq lt le", "%a+")
do
  EVENTS["__" .. event .. "__"] = "__" .. event
end

---The metamethod that calls a hook. It looks the hook up on each call, as scripts replace them.
---@param class table
---@param hook string
---@return function
local function forwarder(class, hook)
  if hook == "__index__" then
    return function(self, key)
      local value, handled = class.__index__(self, key)
      if handled then
        return value
      end
      return class[key]
    end
  elseif hook == "__newindex__" then
    return function(self, key, value)
      if not class.__newindex__(self, key, value) then
        rawset(self, key, value)
      end
    end
  end
  return function(...)
    return class[hook](...)
  end
end

---What a class gives for `class.__eq` and its like until it has its own. Scripts that replace one
---fall back on it. These are inherited, and so are not in force as metamethods.
---@type table<string, function>
local DEFAULT_OPERATORS = { __eq = rawequal }
for event in gmatch("add sub mul div mod pow unm concat lt le", "%a+") do
  DEFAULT_OPERATORS["__" .. event] = function(a, b)
    local class = metatableOf(type(a) == "table" and a or b) or {}
    local hook = class["__" .. event .. "__"]
      or error(format("%s has no %s operator", class.__typename, event), 2)
    return hook(a, b)
  end
end

---@type table<table, table> class -> its parent
local parents = setmetatable({}, { __mode = "k" })
---@type table<table, table[]> class -> its direct subclasses
local children = setmetatable({}, { __mode = "k" })

---Turns a hook on in a class and all below it. A metamethod that a class set itself stays.
---@param class table
---@param hook string
local function enableHook(class, hook)
  local current = rawget(class, EVENTS[hook])
  if current == nil or current == class then
    rawset(class, EVENTS[hook], forwarder(class, hook))
  end
  for _, child in ipairs(children[class]) do
    enableHook(child, hook)
  end
end

---@param class table
---@param key any
---@param value any
local function addField(class, key, value)
  rawset(class, key, value)
  if EVENTS[key] and value ~= nil then
    enableHook(class, key)
  end
end

---@param name string
---@param parent? table
---@return table class
local function newClass(name, parent)
  local class = { __typename = name, __name = name, __version = 1 }
  class.__index = class
  function class.__tostring(self)
    local hook = class.__tostring__
    return hook and hook(self) or name
  end
  children[class] = {}
  -- Scripts climb the hierarchy with getmetatable(class), so it must give the parent.
  local meta =
    { __index = parent or DEFAULT_OPERATORS, __newindex = addField, __metatable = parent }
  meta.__rootOfClasses = not parent or nil -- gt.compat hides it
  setmetatable(class, meta)
  if parent then
    parents[class] = parent
    local siblings = children[parent]
    if siblings then
      siblings[#siblings + 1] = class
    end
    for hook in pairs(EVENTS) do
      if parent[hook] ~= nil then
        enableHook(class, hook)
      end
    end
  end
  return class
end

---What scripts see as `nn.Linear`: calling it makes an object, and its fields are the class's.
---@param class table
---@param construct function
---@return table
local function newConstructorTable(class, construct)
  return setmetatable({}, {
    __index = class,
    __newindex = class,
    __metatable = class,
    __call = function(_, ...)
      return construct(...)
    end,
  })
end

---@param object any
---@return string? name nil unless the object belongs to a Torch class
local function typename(object)
  local class = metatableOf(object)
  return class and rawget(class, "__typename")
end

---A name matches itself only; a string with pattern characters other than "." is a pattern.
---@param name string
---@param wanted string
---@return boolean
local function nameMatches(name, wanted)
  return name == wanted or (find(wanted, "[%%*+?^$%[%-]") ~= nil and find(name, wanted) ~= nil)
end

---Raises at the caller of the public function that called this one.
---@param func string
---@param what string
---@param value any
---@param expected string
local function checkArgument(func, what, value, expected)
  if type(value) ~= expected then
    local got = typename(value) or type(value)
    error(format("torch.%s: expected a %s as %s, got %s", func, expected, what, got), 3)
  end
end

---Installs the class functions in `torch`, and a constructor table for each class made by C.
---@param torch table
---@param classes table<string, table> every class by name; new ones are added to it
return function(torch, classes)
  ---@type table<table, table> class -> constructor table
  local constructors = setmetatable({}, { __mode = "k" })

  ---@param name string such as "nn.Linear"
  ---@return table? home the table that holds the class, nil when its package is not loaded
  ---@return string key
  local function locate(name)
    local prefix, key = match(name, "^(.*)%.([^.]*)$")
    if not prefix then
      return globals, name
    elseif prefix == "torch" then
      return torch, key
    end
    ---@type any
    local home = globals
    for part in gmatch(prefix, "[^.]+") do
      local class = getmetatable(home) -- a constructor table keeps its fields there
      home = constructors[class] == home and class or home
      home = type(home) == "table" and rawget(home, part) or nil
    end
    home = type(home) == "table" and home or loaded[prefix]
    return type(home) == "table" and home or nil, key
  end

  ---Packages load rare classes when their field is first read, so a miss reads it and looks again.
  ---@param name string
  ---@return table? class
  local function lookUp(name)
    if not classes[name] then
      local home, key = locate(name)
      if home and home ~= globals then
        local _ = home[key]
      end
    end
    return classes[name]
  end

  ---Registers a class, unless `problem` comes back. A name used before now means the new class.
  ---@param name string
  ---@param parentName? string
  ---@return table? class
  ---@return string? problem
  local function register(name, parentName)
    if classes[name] and not children[classes[name]] then
      return nil, format("%s is built in and cannot be defined again", name)
    end
    local parent = parentName and lookUp(parentName)
    if parentName and not parent then
      return nil, format("the parent of %s, %s, is not a known class", name, parentName)
    end
    classes[name] = newClass(name, parent)
    registry[classes[name]] = name -- where Torch7 lists its classes, and torchnet looks for them
    return classes[name]
  end

  ---Where a new class's constructor table goes. Raises at the caller of the public function.
  ---@param func string
  ---@param name string
  ---@param target? table
  ---@return table home
  ---@return string key
  local function homeFor(func, name, target)
    local home, key = locate(name)
    if key == "" then
      error(format("torch.%s: '%s' is not a class name", func, name), 3)
    end
    home = target or home
    if not home then
      local prefix = match(name, "^(.*)%.")
      error(
        format(
          "torch.%s: cannot define %s, as no package '%s' is loaded; require it first",
          func,
          name,
          prefix
        ),
        3
      )
    end
    return home, key
  end

  ---@param class table
  ---@param construct function
  ---@param home table
  ---@param key string
  local function publish(class, construct, home, key)
    rawset(class, "new", construct)
    constructors[class] = newConstructorTable(class, construct)
    home[key] = constructors[class]
  end

  ---Defines a class. Calling `name(...)` then makes a table and passes it to the class's `__init`.
  ---A name that is used again means the new class.
  ---
  ---Operators are methods, which are inherited and may be defined at any time: `__tostring__`,
  ---`__call__`, `__len__`, `__unm__`, `__add__`, `__sub__`, `__mul__`, `__div__`, `__idiv__`,
  ---`__mod__`, `__pow__`, `__concat__`, `__eq__`, `__lt__` and `__le__`. `__index__(key)` returns
  ---`value, true` for a key that it handles, and `__newindex__(key, value)` returns true.
  ---
  ---```lua
  ---local Counter = torch.class("Counter")
  ---function Counter:__init(start)
  ---  self.count = start
  ---end
  ---assert(Counter.new(3).count == 3)
  ---```
  ---@param name string "Class" is stored as a global, and "package.Class" in that package, which
  ---must be loaded
  ---@param parentName? string|table the parent's name; or `target`, when there is no parent
  ---@param target? table stores the class here, under the last part of its name
  ---@return any class the table to which methods are added
  ---@return any parent
  function torch.class(name, parentName, target)
    checkArgument("class", "the name", name, "string")
    if type(parentName) == "table" and target == nil then
      local meta = metatableOf(parentName)
      if children[parentName] or (meta and constructors[meta.__index] == parentName) then
        error(format("torch.class: give the parent by name, as '%s'", parentName.__typename), 2)
      end
      parentName, target = nil, parentName
    end
    if parentName ~= nil then
      checkArgument("class", "the parent's name", parentName, "string")
    end
    if target ~= nil then
      checkArgument("class", "the target", target, "table")
    end
    local home, key = homeFor("class", name, target)
    -- A script's own nn.Max must not become the parent of a bundled class that loads later.
    local lazy = metatableOf(home) and rawget(metatableOf(home), "__pairs")
    local bundled = stock.isSource(getinfo(2, "S").source)
    if lazy and not bundled and home[key] then
      lazy(home)
    end
    local class, problem = register(name, parentName --[[@as string?]])
    if not class then
      error("torch.class: " .. problem, 2)
    end
    function class.__factory()
      return setmetatable({}, class)
    end
    publish(class, function(...)
      if bundled and class.updateOutput and select("#", ...) > 0 then
        require("gtrun.base.surplus")(class, ...)
      end
      local self = setmetatable({}, class)
      local init = class.__init
      if init then
        init(self, ...)
      end
      return self
    end, home, key)
    return class, parents[class]
  end

  ---Defines a class whose objects the caller builds.
  ---@param name string
  ---@param parentName? string none by default
  ---@param constructor? function stored under `name`, as torch.class does
  ---@param destructor? function called when an object is collected
  ---@param factory? function makes an empty object, for torch.load
  ---@param target? table stores the constructor here, as for `torch.class`
  ---@return table class
  function torch.newmetatable(name, parentName, constructor, destructor, factory, target)
    checkArgument("newmetatable", "the name", name, "string")
    local home, key
    if constructor ~= nil then
      checkArgument("newmetatable", "the constructor", constructor, "function")
      home, key = homeFor("newmetatable", name, target)
    end
    local class, problem = register(name, parentName)
    if not class then
      error("torch.newmetatable: " .. problem, 2)
    end
    class.__gc, class.__factory = destructor, factory
    if constructor then
      publish(class, constructor, home, key)
    end
    return class
  end

  ---Makes an existing metatable known as a Torch class.
  ---@param name string
  ---@param class table
  function torch.metatype(name, class)
    checkArgument("metatype", "the name", name, "string")
    checkArgument("metatype", "the metatable", class, "table")
    if classes[name] and classes[name] ~= class then
      error(format("torch.metatype: the name %s is taken", name), 2)
    end
    rawset(class, "__typename", name)
    classes[name] = class
  end

  ---`(object)` The name of an object's class; nil for any other value.
  torch.typename = typename

  ---The name of an object's class, such as "nn.Linear" or "torch.FloatTensor"; for any other value,
  ---its Lua type.
  ---@param object any
  ---@return string name
  function torch.type(object)
    local class = metatableOf(object)
    return class and rawget(class, "__typename") or type(object)
  end

  ---Whether an object belongs to a class or to one derived from it. As in Torch7, a class such as
  ---`nn.Linear` counts as one of its own objects.
  ---@param object any
  ---@param wanted any a class, an object of it, its name, or a Lua pattern such as
  ---"nn.*Convolution"
  ---@return boolean
  function torch.isTypeOf(object, wanted)
    local name = type(wanted) == "table" and wanted.__typename or typename(wanted) or wanted
    checkArgument("isTypeOf", "the class name", name, "string")
    ---@cast name string
    local class = typename(object) and metatableOf(object) or getmetatable(object)
    while type(class) == "table" and rawget(class, "__typename") do
      if nameMatches(class.__typename, name) then
        return true
      end
      class = parents[class] and metatableOf(class).__metatable
    end
    return false
  end

  ---The class of that name, which is its objects' metatable; nil if there is none.
  ---@param name string
  ---@return any class
  function torch.getmetatable(name)
    if type(name) ~= "string" then
      return nil
    end
    -- Torch7 kept its classes in the registry, so it also found what luaL_newmetatable had made.
    local foreign = registry[name]
    return lookUp(name)
      or type(foreign) == "table" and rawget(foreign, "__name") == name and foreign
      or nil
  end

  ---Makes a table an object of a class, without calling `__init`.
  ---@generic T: table
  ---@param object T
  ---@param name string
  ---@return T object
  function torch.setmetatable(object, name)
    checkArgument("setmetatable", "the object", object, "table")
    checkArgument("setmetatable", "the class name", name, "string")
    local class = lookUp(name)
    if not class then
      error(format("torch.setmetatable: %s is not a known class", name), 2)
    end
    return setmetatable(object, class)
  end

  ---A function that makes an object of the class without calling `__init`; nil if there is no such
  ---class.
  ---@param name string
  ---@return function? factory
  function torch.factory(name)
    checkArgument("factory", "the class name", name, "string")
    local class = lookUp(name)
    return class and rawget(class, "__factory")
  end

  ---The table that is called to make an object of the class; nil if there is none.
  ---@param name string
  ---@return any constructor
  function torch.getconstructortable(name)
    checkArgument("getconstructortable", "the class name", name, "string")
    local class = lookUp(name)
    if class and not constructors[class] and rawget(class, "new") then
      constructors[class] = newConstructorTable(class, class.new)
    end
    return constructors[class]
  end

  ---The `__version` of an object's class, 1 by default. Files record it.
  ---@param object any
  ---@return integer? version
  function torch.version(object)
    return typename(object) and (rawget(metatableOf(object), "__version") or 1)
  end

  ---Whether both are one and the same table or object. To compare elements, see `torch.equal`.
  ---@param a any
  ---@param b any
  ---@return boolean same
  function torch.isequal(a, b)
    return rawequal(a, b) and (type(a) == "table" or typename(a) ~= nil)
  end

  ---The environment of a function or a userdata.
  ---@param object function|userdata
  ---@return table? environment
  function torch.getenv(object)
    return require("gtrun.luajit.environment").get(object)
  end

  ---Sets the environment of a function or a userdata.
  ---@param object function|userdata
  ---@param environment table
  function torch.setenv(object, environment)
    checkArgument("setenv", "the environment", environment, "table")
    require("gtrun.luajit.environment").set(object, environment)
  end

  for name in pairs(classes) do
    local key = match(name, "^torch%.([^.]+)$")
    if key then
      torch[key] = torch.getconstructortable(name)
    end
  end
end
