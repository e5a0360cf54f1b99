-- A script's container that keeps one module under several names, as `left` and `right`.
--
-- The names may be mere aliases, or each may stand for a place in the model. They are taken for
-- places if the container's updateOutput uses more than one of them.

local errors = require("gtrun.base.errors")

local ipairs, next, rawget, type = ipairs, next, rawget, type

local aliases = {}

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

---@param container nn.Module
---@return table<nn.Module, string[]> names that its updateOutput uses, in alphabetical order
local function namesUsedBy(container)
  local dumped, code = pcall(string.dump, container.updateOutput, true)
  local names, modules = {}, rawget(container, "modules")
  local function add(module, name)
    if isModule(module) then
      names[module] = names[module] or {}
      table.insert(names[module], name)
      table.sort(names[module])
    end
  end
  for name, value in next, dumped and container or {} do
    if type(name) == "string" and type(value) == "table" and mentions(code, name) then
      add(value, name)
      for i, item in
        ipairs(not rawequal(value, modules) and not getmetatable(value) and value or {})
      do
        add(item, ("%s[%d]"):format(name, i))
      end
    end
  end
  return names
end

---Lists a module once for each such name, so that nn.internal.repeats gives each its own copy.
---Conversions and `evaluate` would miss the copy of one that is not listed at all, so that is refused.
---@param container nn.Module
---@return table<nn.Module, string[]> names that are places
function aliases.place(container)
  local modules, used = rawget(container, "modules"), namesUsedBy(container)
  for module, names in next, used do
    local listed = type(modules) == "table"
      and container.applyToModules
      and countIn(modules, module)
    if names[2] and ((listed or 0) == 0 or table.concat(names):find("[", 1, true)) then
      errors.raise(
        "its fields %s hold one %s, which has only one output; give each after the first a "
          .. 'module:clone("weight", "bias", "gradWeight", "gradBias")',
        table.concat(names, " and "),
        module.__typename
      )
    end
  end
  for i = 1, type(modules) == "table" and #modules or 0 do
    for _ = countIn(modules, modules[i]) + 1, #(used[modules[i]] or {}) do
      modules[#modules + 1] = modules[i]
    end
  end
  return used
end

return aliases
