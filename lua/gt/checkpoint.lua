-- gt.checkpoint: all that a run needs to go on, in one file that is replaced atomically.

local cuda = require("gtrun.core").cuda
local errors = require("gtrun.base.errors")
local strictAll = require("gtrun.base.fields").strictAll
local torch = require("torch")

local getmetatable, ipairs, next, pairs, tostring, type =
  getmetatable, ipairs, next, pairs, tostring, type
local loaded = package.loaded

local checkpoint = {}

local FORMAT, VERSION = "gt.checkpoint", 1

-- Marks a saved table that stands for a model or an object.
local KIND = "gt.kind"

local STATISTICS = { "running_mean", "running_var" }

---@return table? dist gt.dist, if there are several ranks
local function distributed()
  local dist = loaded["gt.dist"]
  return dist and dist.size() > 1 and dist or nil
end

---@param value any
---@return "object"|"model"|"table"|nil kind nil for what is saved as it is
local function kindOf(value)
  if type(value) ~= "table" then
    return nil
  elseif getmetatable(value) and value.getState and value.setState then
    return "object"
  end
  return getmetatable(value) and value.listModules and "model" or "table"
end

---@param model nn.Module
---@return torch.Tensor[] tensors its parameters, then its running statistics
---@return string[] names
local function tensorsOf(model)
  local tensors, labels, names = {}, {}, {}
  for i, tensor in ipairs(require("nn.internal.freezing").everyParameter(model)) do
    tensors[i] = tensor
  end
  for number, layer in ipairs(model:listModules()) do
    for field, value in pairs(layer) do
      if torch.isTensor(value) and not labels[value] then
        labels[value] = ("%s of module %d, a %s"):format(tostring(field), number, torch.type(layer))
      end
    end
    for _, field in ipairs(STATISTICS) do
      tensors[#tensors + 1] = layer[field]
    end
  end
  for i, tensor in ipairs(tensors) do
    names[i] = labels[tensor] or ("parameter " .. i)
  end
  return tensors, names
end

---@param tensor torch.Tensor
---@return torch.Tensor copy on the CPU, without the rest of its storage
local function hostCopy(tensor)
  local class = require("torch.serial.classes").hostName(torch.type(tensor)) or torch.type(tensor)
  return torch.getmetatable(class).new():resize(tensor:size()):copy(tensor)
end

---Functions belong to the script, which sets them again.
---@param value any
---@param seen table<table, table>
---@param weights table<torch.Storage, true> receives the memory of the models
---@return any saved
local function capture(value, seen, weights)
  local kind = kindOf(value)
  if not kind then
    return value
  elseif seen[value] then
    return seen[value]
  end
  local saved = { [KIND] = kind ~= "table" and kind or nil }
  seen[value] = saved
  if kind == "object" then
    saved.state = value:getState()
  elseif kind == "model" then
    saved.tensors, saved.names = tensorsOf(value)
    for i, tensor in ipairs(saved.tensors) do
      saved.tensors[i], weights[tensor:storage() or false] = hostCopy(tensor), true
    end
  else
    for key, each in pairs(value) do
      if type(each) ~= "function" then
        saved[key] = capture(each, seen, weights)
      end
    end
    if torch.typename(value) then
      torch.setmetatable(saved, torch.typename(value))
    end
  end
  return saved
end

---A view of a model's weights would bring all of them into the file again, so it is copied.
---@param parts table
---@return table saved
local function captureAll(parts)
  local seen, weights = {}, {}
  local saved = capture(parts, seen, weights)
  for _, fields in pairs(seen) do
    for key, value in next, fields do
      if torch.isTensor(value) and weights[value:storage()] then
        fields[key] = value:clone()
      end
    end
  end
  return saved
end

---@return table state of this rank's generators
local function randomState()
  local state = { cpu = torch.getRNGState(), devices = {} }
  for device = 1, loaded.cutorch and cuda.count() or 0 do
    state.devices[device] = { cuda.counter(device) }
  end
  state.current = state.devices[cuda.get_device()]
  return state
end

---The current device continues the one that was current, even if its number is another.
---@param state table
local function setRandomState(state)
  torch.setRNGState(state.cpu)
  if loaded.cutorch and state.current then
    for device = 1, math.min(#state.devices, (cuda.count())) do
      cuda.counter(device, table.unpack(state.devices[device]))
    end
    cuda.counter(nil, table.unpack(state.current))
  end
end

---@param op string
---@param file any
---@param parts any
local function checkArguments(op, file, parts)
  if type(file) ~= "string" or type(parts) ~= "table" or getmetatable(parts) then
    errors.raise(
      "%s: expected a file name and a table of named parts, got %s and %s",
      op,
      errors.describe(file),
      errors.describe(parts)
    )
  end
end

---Saves the parts, and the state of the random generators.
---Until the new file is complete and on disk, the old one stays. With several ranks, all call this.
---@param file string
---@param parts table<string, any> models, loaders, tables, tensors and plain values
function checkpoint.save(file, parts)
  checkArguments("checkpoint.save", file, parts)
  local dist = distributed()
  local contents = { format = FORMAT, version = VERSION, parts = captureAll(parts) }
  contents.random = dist and dist.exchange(randomState()) or { randomState() }
  local save = dist and dist.save or torch.save
  save(file, contents)
end

---@param op string
---@param file string
---@return table contents
local function load(op, file)
  local contents = torch.load(file)
  if type(contents) ~= "table" or contents.format ~= FORMAT then
    errors.raise("%s: '%s' was not written by gt.checkpoint; torch.load reads it", op, file)
  elseif contents.version ~= VERSION then
    local problem = "%s: '%s' has version %s of the format, and this gtrun reads version %d"
    errors.raise(problem, op, file, tostring(contents.version), VERSION)
  elseif type(contents.parts) ~= "table" or type(contents.random) ~= "table" then
    errors.raise("%s: '%s' is damaged: it lacks its parts or its random state", op, file)
  end
  return contents
end

---What is to be done, once every part has been found to fit.
---@class gt.checkpoint.Plan
---@field refuse fun(place: string, problem: string, ...: any)
---@field objects function[] come first, since they may still refuse
---@field copies function[]
---@field changes function[]
---@field seen table<table, true>
---@field weights table<torch.Storage, true> the memory of the models that are restored

---@param plan gt.checkpoint.Plan
---@param place string
---@param tensor torch.Tensor
---@param saved any
local function planCopy(plan, place, tensor, saved)
  if not (torch.isTensor(saved) and tensor:isSameSizeAs(saved)) then
    plan.refuse(
      place,
      "is %s, but the file has %s",
      errors.describe(tensor),
      errors.describe(saved)
    )
  end
  table.insert(plan.copies, function()
    tensor:copy(saved)
  end)
end

---@param plan gt.checkpoint.Plan
---@param place string
---@param model nn.Module
---@param saved table
local function planModel(plan, place, model, saved)
  local tensors, names = tensorsOf(model)
  for i = 1, math.max(#tensors, #saved.tensors) do
    if not tensors[i] then
      plan.refuse(place, "has nothing to take the file's %s", saved.names[i])
    end
    planCopy(plan, ("%s (%s)"):format(place, names[i]), tensors[i], saved.tensors[i])
    plan.weights[tensors[i]:storage() or false] = true
  end
end

---A view of a model's weights, as in an optimiser's groups, must stay one.
---@param plan gt.checkpoint.Plan whose copies have been made
---@param value any
---@param saved any
---@return boolean
local function isRestoredView(plan, value, saved)
  return torch.isTensor(value)
    and plan.weights[value:storage()]
    and torch.isTensor(saved)
    and value:isSameSizeAs(saved)
    and value:equal(value:clone():copy(saved))
end

---@param plan gt.checkpoint.Plan
---@param place string
---@param holder table
---@param key any
---@param saved any
local function planField(plan, place, holder, key, saved)
  local value = holder[key]
  local kind, savedKind = kindOf(value), type(saved) == "table" and (saved[KIND] or "table") or nil
  local inPlace = kind and kind ~= "table" or savedKind and savedKind ~= "table"
  if inPlace and kind ~= savedKind then
    local found = savedKind and (savedKind == "object" and "an " or "a ") .. savedKind
    plan.refuse(
      place,
      "is %s, but the file has %s",
      errors.describe(value),
      found or errors.describe(saved)
    )
  elseif not (kind and savedKind) then
    if type(value) ~= "function" then
      table.insert(plan.changes, function()
        if not isRestoredView(plan, value, saved) then
          holder[key] = saved
        end
      end)
    end
  elseif kind == "model" then
    planModel(plan, place, value, saved)
  elseif kind == "object" then
    table.insert(plan.objects, function()
      value:setState(saved.state)
    end)
  elseif not plan.seen[value] then
    plan.seen[value] = true
    for _, fields in ipairs({ value, saved }) do
      for name in next, fields do
        if fields == value or value[name] == nil then
          planField(plan, place .. "." .. tostring(name), value, name, saved[name])
        end
      end
    end
  end
end

---Puts the saved state into each of the parts, and into the random generators. If a part is missing
---from the file or does not fit it, that is an error, and no weight or table has changed.
---@param file string
---@param parts table<string, any> plain values are set in this table
function checkpoint.restore(file, parts)
  local op = "checkpoint.restore"
  checkArguments(op, file, parts)
  local contents = load(op, file)
  local plan = { objects = {}, copies = {}, changes = {}, seen = {}, weights = {} }
  function plan.refuse(place, problem, ...)
    errors.raise("%s: cannot take '%s': %s %s", op, file, place, problem:format(...))
  end
  for name, part in pairs(parts) do
    local saved = contents.parts[name]
    if saved == nil and type(part) ~= "function" then
      plan.refuse(tostring(name), "is not in the file")
    elseif torch.isTensor(part) then
      planCopy(plan, tostring(name), part, saved)
    else
      planField(plan, tostring(name), parts, name, saved)
    end
  end
  for _, steps in ipairs({ plan.objects, plan.copies, plan.changes }) do
    for _, step in ipairs(steps) do
      step()
    end
  end
  local dist = distributed()
  local random = contents.random[dist and dist.rank() or 1]
  if random then -- a rank that the saved run did not have keeps its own
    setRandomState(random)
  end
end

---Calls `restore` if the file exists, and tells whether it did.
---@param file string
---@param parts table<string, any>
---@return boolean restored
function checkpoint.resume(file, parts)
  checkArguments("checkpoint.resume", file, parts)
  local _, _, problem = require("lfs").attributes(file)
  if problem == 2 then -- ENOENT; any other failure must not start the run afresh
    return false
  end
  checkpoint.restore(file, parts)
  return true
end

---The parts as they were saved. A model is `{tensors, names}`, and an object is `{state}`.
---@param file string
---@return table<string, any> parts
function checkpoint.read(file)
  return load("checkpoint.read", file).parts
end

return strictAll("checkpoint.", checkpoint)
