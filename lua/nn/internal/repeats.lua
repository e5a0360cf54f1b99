-- A module has one output and one gradInput, so it can run in one place of a model only. Before a
-- forward, each later place of a repeated module is given a tied copy.
--
-- This waits for the forward because a container may only hold models, as for getParameters, and
-- because scripts write to `modules` directly. A model that has not changed costs one comparison
-- for each module.

local stock = require("gtrun.base.stock")
local tied = require("nn.internal.tied")

local ipairs, next, rawget, setmetatable, type = ipairs, next, rawget, setmetatable, type
local move = table.move

local repeats = {}

local WEAK_KEYS = { __mode = "k" }

---@class nn.Survey a model in which no module was repeated
---@field containers nn.Module[] the model first
---@field children nn.Module[][] of each
---@field copies nn.Module[] the tied ones, from the outside in

---@type table<nn.Module, nn.Survey>
local surveys = setmetatable({}, WEAK_KEYS)

---@type table<nn.Module, boolean> containers that the model around them has just checked
local covered = setmetatable({}, WEAK_KEYS)

---A script's container may run the modules that it also keeps by name, and list them only so that
---they are converted and trained. A copy would then run where the script reads the original.
---@param container nn.Module
---@param named table<any, boolean> those of the containers around it
---@return table<any, boolean>
local function namedBy(container, named)
  if stock.functions[container.updateOutput] then
    return named
  end
  named = setmetatable({}, { __index = named })
  for _, value in next, container do
    if type(value) == "table" then
      named[value] = true
    end
  end
  return named
end

---Where a script's container lists a module twice and keeps it under two names, as `left` and `right`,
---each name stands for one place. They are matched in alphabetical order.
---@param container nn.Module
---@param original nn.Module
---@param twin nn.Module
---@param used? string[] the names that its forward uses, which if there are several are the places
local function rename(container, original, twin, used)
  if used and used[2] then
    container[table.remove(used, 2)] = twin
    return
  end
  local names = {}
  for name, value in next, container do
    names[#names + 1] = value == original and type(name) == "string" and name or nil
  end
  if names[2] then
    table.sort(names)
    container[names[2]] = twin
  end
end

---@type table<nn.Module, boolean> those whose fields have been looked at
repeats.placed = setmetatable({}, WEAK_KEYS)

---Gives a place in `modules` to each name under which a script's forward runs a module, or refuses.
---@param container nn.Module
---@return table<nn.Module, string[]>? names
function repeats.placeNamed(container)
  local names = not stock.functions[container.updateOutput]
    and require("nn.internal.aliases").place(container)
  repeats.placed[container] = true
  return names or nil
end

---@param survey nn.Survey
---@param module nn.Module
---@param met table<nn.Module, boolean>
---@param named table<any, boolean>
local function visit(survey, module, met, named)
  met[module] = true
  if tied.isCopy(module) then
    tied.follow(module)
    survey.copies[#survey.copies + 1] = module
  end
  local used = repeats.placeNamed(module)
  local modules = rawget(module, "modules")
  if type(modules) ~= "table" then
    return
  end
  local at = #survey.containers + 1
  survey.containers[at], named = module, namedBy(module, named)
  local listed = {}
  for i, child in ipairs(modules) do
    local again = listed[child]
    listed[child] = true
    if not met[child] then
      visit(survey, child, met, named)
    elseif again or not named[child] then
      modules[i] = tied.copy(child)
      rename(module, child, modules[i], used and used[child])
      if module.childReplaced then
        module:childReplaced(i)
      end
      visit(survey, modules[i], met, named)
    end
  end
  survey.children[at] = move(modules, 1, #modules, 1, {})
end

---Runs before every forward, and so calls nothing for a model without copies.
---@param survey nn.Survey
---@return boolean holds false if the model has changed since
local function cover(survey)
  local containers, children, copies = survey.containers, survey.children, survey.copies
  for i = 1, #copies do
    tied.follow(copies[i])
  end
  local marks = covered
  for i = 1, #containers do
    local container, was = containers[i], children[i]
    local modules = container.modules or was
    for place = 1, #was + 1 do
      if modules[place] ~= was[place] then
        return false
      end
    end
    marks[container] = true
  end
  return true
end

---Gives each place in the model a module of its own.
---@param model nn.Module
function repeats.separate(model)
  local survey = surveys[model]
  if not (survey and cover(survey)) then
    survey = { containers = {}, children = {}, copies = {} }
    visit(survey, model, {}, {})
    surveys[model] = survey
    cover(survey)
  end
end

---Starts the updateOutput of a container that runs several modules.
---@param container nn.Module
function repeats.beforeForward(container)
  if not covered[container] then
    repeats.separate(container)
  end
  covered[container] = false
end

---To be called when any container changes: one that was covered may not have run since.
function repeats.doubtAll()
  if next(covered) then
    covered = setmetatable({}, WEAK_KEYS)
  end
end

return repeats
