-- A script's container that keeps one module under several names, as `left` and `right`.
--
-- The names may be mere aliases, or each may stand for a place in the model. They are taken for
-- places if the container's updateOutput uses more than one of them.

local errors = require("gtrun.base.errors")

local ipairs, next, rawget, type = ipairs, next, rawget, type

local aliases = {}

local NONE = {}

---@param value any
---@return boolean
local function isModule(value)
  local class = type(value) == "table" and debug.getmetatable(value)
  return class and rawget(class, "__typename") and class.updateOutput and true or false
end

---@param list any[]
---@param module nn.Module
---@return integer
local function countIn(list, module)
  local count = 0
  for _, each in ipairs(list) do
    count = count + (rawequal(each, module) and 1 or 0)
  end
  return count
end

---@param code string a function, dumped with no names of variables
---@param name string
---@return boolean
local function mentions(code, name)
  return #name < 127 and code:find(string.char(0x80 + #name + 1) .. name, 1, true) ~= nil
end

---In a container that has run, a second name may only record what its last forward chose.
---@param container nn.Module
---@param names string[]
---@param module nn.Module
local function refuse(container, names, module)
  local output = container.output or NONE
  if
    type(output) == "table" and next(output) or type(output) == "userdata" and output:dim() > 0
  then
    return
  end
  errors.raise(
    "its fields %s hold one %s, which has only one output; give each after the first a "
      .. 'module:clone("weight", "bias", "gradWeight", "gradBias")',
    table.concat(names, " and "),
    module.__typename
  )
end

---Only a repeat within the list counts: a list of clones often starts with a named original.
---@param container nn.Module
---@param name string
---@param list any[]
local function checkList(container, name, list)
  local firsts = {}
  for i, item in ipairs(list) do
    if firsts[item] then
      refuse(container, { firsts[item], ("%s[%d]"):format(name, i) }, item)
    elseif isModule(item) then
      firsts[item] = ("%s[%d]"):format(name, i)
    end
  end
end

---Lists a module once for each such name, so that nn.internal.repeats gives each its own copy.
---Conversions and `evaluate` would miss the copy of one that is not listed at all, so that is refused.
---@param container nn.Module
---@return table<nn.Module, string[]> names that its updateOutput uses, in alphabetical order
function aliases.place(container)
  local dumped, code = pcall(string.dump, container.updateOutput, true)
  local used, modules = {}, rawget(container, "modules")
  for name, value in next, dumped and container or NONE do
    if type(name) == "string" and type(value) == "table" and mentions(code, name) then
      if isModule(value) then
        used[value] = used[value] or {}
        table.insert(used[value], name)
      elseif not (rawequal(value, modules) or getmetatable(value)) then
        checkList(container, name, value)
      end
    end
  end
  modules = container.applyToModules and type(modules) == "table" and modules or NONE
  for module, names in next, used do
    table.sort(names)
    if names[2] and countIn(modules, module) == 0 then
      refuse(container, names, module)
    end
  end
  for i = 1, #modules do
    for _ = countIn(modules, modules[i]) + 1, #(used[modules[i]] or NONE) do
      modules[#modules + 1] = modules[i]
    end
  end
  return used
end

return aliases
