-- Trees: a tensor, or plain tables of them nested to any depth, with any other values among them.

local torch = require("torch")

local getmetatable, isTensor, next, sort, type =
  debug.getmetatable, torch.isTensor, next, table.sort, type

local tree = {}

---@param a any
---@param b any
---@return boolean
local function precedes(a, b)
  if type(a) ~= type(b) then
    return type(a) < type(b)
  end
  return (type(a) == "number" or type(a) == "string") and a < b
end

tree.precedes = precedes

---A step walks tables of the same few forms each time, so their keys are sorted once.
---@type table<any, { keys: any[], has: table<any, true> }> by the first key that `next` gives
local forms, formCount = {}, 0
local MOST_FORMS = 256

---In an order that does not depend on how the table was built.
---@param branch table
---@return any[] keys for reading only
local function keysOf(branch)
  local first, count = next(branch), 0
  local form = forms[first]
  if form then
    for key in next, branch do
      count = form.has[key] and count + 1 or -math.huge
    end
    if count == #form.keys then
      return form.keys
    end
  end
  form = { keys = {}, has = {} }
  for key in next, branch do
    form.keys[#form.keys + 1], form.has[key] = key, true
  end
  sort(form.keys, precedes)
  if type(first) == "string" or type(first) == "number" then
    forms, formCount = formCount < MOST_FORMS and forms or {}, formCount % MOST_FORMS + 1
    forms[first] = form
  end
  return form.keys
end

---@class gt.grad.Walk
---@field visit fun(tensor: torch.Tensor, twin: any): any
---@field onlyTensors? boolean leave all other values out of the result
---@field lists? boolean enter tables with a metatable too, unless they are of a Torch class

---@param value any
---@param twin any
---@param walk gt.grad.Walk
---@param path table<table, true> the tables around it
---@return any
local function map(value, twin, walk, path)
  if isTensor(value) then
    return walk.visit(value, twin)
  end
  local meta = getmetatable(value)
  if type(value) ~= "table" or path[value] or meta and (meta.__typename or not walk.lists) then
    if walk.onlyTensors then
      return nil
    end
    return value
  end
  local copy, keys, changed = {}, keysOf(value), walk.onlyTensors
  path[value], twin = true, twin and type(twin) == "table" and twin or nil
  for i = 1, #keys do
    local key = keys[i]
    local item = value[key]
    local new = map(item, twin and twin[key], walk, path)
    copy[key], changed = new, changed or new ~= item
  end
  path[value] = nil
  return changed and setmetatable(copy, meta) or value
end

---The tree with what `visit` gives in the place of each tensor. Tables that hold no change stay.
---@param value any
---@param visit fun(tensor: torch.Tensor, twin: any): any
---@param twin? any a tree of the same form, whose items `visit` gets too
---@return any
function tree.map(value, visit, twin)
  if type(value) ~= "table" then
    return isTensor(value) and visit(value, twin) or value
  end
  return map(value, twin, { visit = visit }, {})
end

---As `map`, for parameters, which may be held in such tables as Penlight's lists.
---@param value any
---@param visit fun(tensor: torch.Tensor, twin: any): any
---@param onlyTensors? boolean
---@return any
function tree.mapParameters(value, visit, onlyTensors)
  return map(value, nil, { visit = visit, onlyTensors = onlyTensors, lists = true }, {})
end

---@param value any
---@param twin? any
---@return torch.Tensor[] tensors in the order of `map`
---@return any[] twins of each
function tree.list(value, twin)
  local tensors, twins = {}, {}
  tree.map(value, function(tensor, other)
    tensors[#tensors + 1] = tensor
    twins[#tensors] = other
    return tensor
  end, twin)
  return tensors, twins
end

---@param value any
---@param tensors any[] one for each that `list` gives
---@param first? integer where they start, 1 by default
---@return any tree with those in their places
function tree.fill(value, tensors, first)
  local i = (first or 1) - 1
  return map(value, nil, {
    visit = function()
      i = i + 1
      return tensors[i]
    end,
  }, {})
end

return tree
