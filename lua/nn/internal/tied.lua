-- Tied copies: a second module with the very same parameter tensors as its original and working
-- tensors of its own. Scripts hold only the original, so a copy follows what they do to that.

local copy = require("nn.internal.copy")
local stock = require("gtrun.base.stock")
local torch = require("torch")

local ipairs, next, rawequal, rawget, rawset = ipairs, next, rawequal, rawget, rawset
local classOf, setClass, isTensor = debug.getmetatable, debug.setmetatable, torch.isTensor

local tied = {}

-- What a module learns, also where `parameters` does not list it, as in a frozen layer.
local LEARNT = { "weight", "bias", "gradWeight", "gradBias", "running_mean", "running_var" }
-- Fields that say nothing about how a module is set up.
local WORKING = { output = true, gradInput = true, _scratch = true }
local NONE = {}

---@class nn.Tie
---@field original nn.Module
---@field fields table the original's, when the copy last agreed with it
---@field children nn.Module[] likewise
---@field family table<nn.Module, nn.Module> by original: the copies that were made with this one
---@field opaque boolean a script wrote its forward, which may depend on anything that it holds

---@type table<nn.Module, nn.Tie> by copy. Saved or cloned, a copy is tied by its tensors alone.
local ties = setmetatable({}, { __mode = "k" })

---@param seen table for copy.deep
---@param tensors? table
local function keepShared(seen, tensors)
  for _, tensor in next, tensors or NONE do
    local storage = isTensor(tensor) and tensor:storage()
    if storage then
      seen[tensor], seen[storage] = tensor, storage
    end
  end
end

---@param original nn.Module
---@return table seen makes copy.deep share what is learnt, and copy no more than a view shows
local function sharing(original)
  local seen, learnt = {}, {}
  for i, name in ipairs(LEARNT) do
    learnt[i] = rawget(original, name)
  end
  keepShared(seen, learnt)
  local parameters, gradients = original:parameters()
  keepShared(seen, parameters)
  keepShared(seen, gradients)
  for _, value in next, original do
    local storage = isTensor(value) and value:storage()
    if storage and not seen[storage] and #storage > value:nElement() then
      seen[value] = value.new():resizeAs(value):copy(value) -- it may be a row of a whole data set
    end
  end
  return seen
end

---Makes `twin` a copy of the original as it is now. The copies of children are kept.
---@param twin nn.Module
---@param original nn.Module
---@param family table<nn.Module, nn.Module>
---@return nn.Module twin
local function renew(twin, original, family)
  local seen, fields, children = sharing(original), {}, {}
  seen[original], family[original] = twin, twin
  for _, child in ipairs(rawget(twin, "modules") or NONE) do
    if ties[child] then
      seen[ties[child].original] = child
    end
  end
  for i, child in ipairs(rawget(original, "modules") or NONE) do
    children[i], seen[child] = child, seen[child] or renew({}, child, family)
  end
  -- A field may name a layer that runs elsewhere: a container's grandchild, or a partner such as an
  -- unpooling's pooling. The copy names that layer's copy, or the partner itself if it has none.
  local partner = original.partnerField and original[original.partnerField]
  for _, value in next, original do
    if type(value) == "table" then
      seen[value] = seen[value] or family[value] or value == partner and partner or nil
    end
  end
  for key in next, twin do
    rawset(twin, key, nil)
  end
  for key, value in next, original do
    fields[key] = value
    rawset(twin, key, copy.deep(value, seen, true))
  end
  setClass(twin, classOf(original))
  local opaque = not stock.functions[original.updateOutput]
  ties[twin] =
    { original = original, fields = fields, children = children, family = family, opaque = opaque }
  return twin
end

---@param original nn.Module
---@return nn.Module
function tied.copy(original)
  return renew({}, original, {})
end

---@param module nn.Module
---@return boolean
function tied.isCopy(module)
  return ties[module] ~= nil
end

---@param list? nn.Module[]
---@param was nn.Module[]
---@return boolean
local function sameModules(list, was)
  list = list or NONE
  for i = 1, #was do
    if list[i] ~= was[i] then
      return false
    end
  end
  return #list == #was
end

---A change that reached both, as `evaluate` on the whole model does, is only noted.
---@param twin nn.Module
---@param tie nn.Tie
---@param keys table
---@return boolean
local function missedChange(twin, tie, keys)
  local original, fields = tie.original, tie.fields
  for key in next, keys do
    local value = rawget(original, key)
    if not (rawequal(value, fields[key]) or WORKING[key]) then
      if not rawequal(value, rawget(twin, key)) then
        return true
      end
      fields[key] = value
    end
  end
  return false
end

---Brings a copy up to date, but not the modules inside it. Its activations may be lost.
---@param twin nn.Module
function tied.follow(twin)
  local tie = ties[twin]
  local original = tie.original
  if
    tie.opaque
    or missedChange(twin, tie, original)
    or missedChange(twin, tie, tie.fields)
    or not sameModules(rawget(original, "modules"), tie.children)
  then
    renew(twin, original, tie.family)
  end
end

return tied
