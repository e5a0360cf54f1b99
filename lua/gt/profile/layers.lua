-- Tells the runtime which layer is running, by wrapping the methods of layer classes for as long as
-- the profiler runs. Layers are told apart by their place in a model, so that the clones of a
-- recurrent net share their rows and short-lived layers add none.

local core = require("gtrun.core")

local ipairs, pairs, rawget, rawset, setmetatable, type =
  ipairs, pairs, rawget, rawset, setmetatable, type
local concat, metatableOf, parentOf = table.concat, debug.getmetatable, getmetatable

local classes, setScope = core.classes, core.profile_scope

local MOST_LAYERS = 10000
local FORWARD, BACKWARD = 0, 1
local PHASES = {
  forward = FORWARD,
  updateOutput = FORWARD,
  backward = BACKWARD,
  backwardLocal = BACKWARD,
  backwardUpdate = BACKWARD,
  updateGradInput = BACKWARD,
  accGradParameters = BACKWARD,
  accUpdateGradParameters = BACKWARD,
}

local layers = {}

---@class gt.profile.Layer
---@field id integer its scopes are twice this, plus the phase
---@field path string such as "nn.Sequential/3/1"
---@field class string
---@field children table<string, gt.profile.Layer>
---@field known table<table, gt.profile.Layer> the same, by module

---@type gt.profile.Layer[] by id; 0 stands for all code outside layers
local places = {}
---@type table<string, integer> how many different models of each class have run
local modelCounts = {}
---@type { module: table?, place: gt.profile.Layer, scope: integer, outer: table? }? nil while off
local frame
---@type function? called as layers run
local onCall

---@type table<function, function> wrapper -> the method
local originals = setmetatable({}, { __mode = "k" })
---@type table<table, function> a class's own metatable -> the __newindex that it had
local setters = {}

---@param id integer
---@param path string
---@param class string
---@return gt.profile.Layer
local function newPlace(id, path, class)
  local known = setmetatable({}, { __mode = "k" })
  places[id] = { id = id, path = path, class = class, children = {}, known = known }
  return places[id]
end

---@param module table
---@return table[]
local function childrenOf(module)
  local modules = rawget(module, "modules")
  return type(modules) == "table" and modules or {}
end

---Models count as the same when their classes, and those of their direct children, are.
---@param model table
---@return string
local function outline(model)
  local names = { model.__typename }
  for _, child in ipairs(childrenOf(model)) do
    names[#names + 1] = type(child) == "table" and child.__typename or nil
  end
  return concat(names, " ")
end

---@param container table
---@param module table
---@return integer|string step its position, its field, or failing those its class
local function stepTo(container, module)
  for position, child in ipairs(childrenOf(container)) do
    if child == module then
      return position
    end
  end
  for field, value in pairs(container) do
    if value == module and type(field) == "string" then
      return field
    end
  end
  return module.__typename
end

---@param parent gt.profile.Layer
---@param container? table nil for a model that the script called itself
---@param module table
---@return gt.profile.Layer
local function placeOf(parent, container, module)
  local class = module.__typename
  local step = container and stepTo(container, module)
  local key = step and step .. " " .. class or outline(module)
  if not parent.children[key] and #places < MOST_LAYERS then
    local path = step and parent.path .. "/" .. step
    if not path then
      modelCounts[class] = (modelCounts[class] or 0) + 1
      path = modelCounts[class] > 1 and class .. "#" .. modelCounts[class] or class
    end
    parent.children[key] = newPlace(#places + 1, path, class)
  end
  return parent.children[key] or parent
end

local Frame = {}

function Frame:__close()
  if frame == self then -- not if the profiler was stopped inside the layer
    frame = self.outer
    setScope(frame.scope)
  end
end

local wrapAll

---@param method function
---@param phase integer
---@return function
local function wrap(method, phase)
  local function wrapper(self, ...)
    local outer = frame
    if not outer or outer.module == self or type(self) ~= "table" or not self.__typename then
      return method(self, ...)
    end
    local place = outer.place.known[self]
    if not place then
      place = placeOf(outer.place, outer.module, self)
      outer.place.known[self] = place
      if not outer.module then
        wrapAll() -- the script may have replaced methods since
      end
    end
    -- A layer that runs another one forward during its own backward is still going backward.
    local scope = 2 * place.id + (phase | outer.scope & BACKWARD)
    local entered <close> =
      setmetatable({ module = self, place = place, scope = scope, outer = outer }, Frame)
    frame = entered
    setScope(scope)
    if onCall then
      onCall()
    end
    return method(self, ...)
  end
  originals[wrapper] = method
  return wrapper
end

---@param key any
---@param value any
---@return any
local function wrapped(key, value)
  local wanted = PHASES[key] and type(value) == "function" and not originals[value]
  return wanted and wrap(value, PHASES[key]) or value
end

---@param class table?
---@return boolean
local function isLayerClass(class)
  for _ = 1, 64 do
    local name = type(class) == "table" and rawget(class, "__typename")
    if not name or name == "nn.Module" or name == "nn.Criterion" then
      return name and true or false
    end
    class = parentOf(class)
  end
  return false
end

---Wraps the methods that a class has, and those that it is given later.
---@param class table
local function wrapClass(class)
  if not isLayerClass(class) then
    return
  end
  for key in pairs(PHASES) do
    rawset(class, key, wrapped(key, rawget(class, key)))
  end
  local meta = metatableOf(class)
  if meta and meta.__newindex and not setters[meta] then
    local set = meta.__newindex
    setters[meta] = set
    function meta.__newindex(_, key, value)
      set(class, key, wrapped(key, value))
    end
  end
end

function wrapAll()
  for _, class in pairs(classes) do
    wrapClass(class)
  end
end

---@param poll function called whenever a layer starts
function layers.watch(poll)
  places, modelCounts, onCall = {}, {}, poll
  frame = { place = newPlace(0, "(outside layers)", ""), scope = 0 }
  wrapAll()
  setmetatable(classes, {
    __newindex = function(_, name, class)
      rawset(classes, name, class)
      wrapClass(class)
    end,
  })
end

---Puts the classes back as they were.
function layers.release()
  setmetatable(classes, nil)
  for meta, set in pairs(setters) do
    meta.__newindex = set
  end
  for _, class in pairs(classes) do
    for key in pairs(PHASES) do
      local method = rawget(class, key)
      if originals[method] then
        rawset(class, key, originals[method])
      end
    end
  end
  places, setters, frame, onCall = {}, {}, nil, nil
  setScope(0)
end

---@param scope integer of a launch
---@return gt.profile.Layer
---@return boolean backward
function layers.ofScope(scope)
  return places[scope // 2], scope & BACKWARD ~= 0
end

return layers
