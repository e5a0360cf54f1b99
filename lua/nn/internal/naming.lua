-- The names of a model's parameters. A layer is called by its `savedAs`, which a pretrained model's
-- layers have; or else by its `name`; or else by its place, as in "2.1" for the first module of the
-- second. A parameter's name is the layer's, a dot, and the field that holds it.

local torch = require("torch")

local naming = {}

---What a file calls a layer, or some of its outputs where it holds several of the file's layers.
---@class nn.Part
---@field name string
---@field rows? integer how many of the outputs; by default all
---@field transposed? boolean the file has the weight as inputs x outputs
---@field shape? integer[] of the weight in the file, if that is another
---@field bare? boolean the weight's name is `name` itself

---@class nn.Named
---@field name string
---@field module nn.Module
---@field field string
---@field tensor torch.Tensor a view, in the shape that a file has
---@field gradient? torch.Tensor likewise; nil if it is frozen

local PLAIN = { { "weight", "gradWeight" }, { "bias", "gradBias" } }

---Each parameter that a module holds itself, frozen or not.
---@param module nn.Module
---@return string[][] pairs the field of each, and that of its gradient
function naming.fieldsOf(module)
  local found, fieldOf = {}, {}
  for _, pair in ipairs(PLAIN) do
    found[#found + 1] = torch.isTensor(module[pair[1]]) and pair or nil
  end
  if module.parameters == require("nn").Module.parameters then
    return found
  end
  for field, value in next, module do
    fieldOf[value] = torch.isTensor(value) and field or nil
  end
  local parameters, gradients = module:parameters()
  local listed = {}
  for _, pair in ipairs(found) do
    listed[#listed + 1] = (module.frozen or {})[pair[1]] and pair or nil
  end
  for i, parameter in ipairs(parameters or {}) do
    local field = fieldOf[parameter]
    listed[#listed + 1] = field and { field, fieldOf[(gradients or {})[i]] } or nil
  end
  return listed
end

---@param tensor torch.Tensor
---@return string key the same for all views of just these elements
function naming.memoryOf(tensor)
  local storage = tensor:storage()
  return ("%s %d %d"):format(
    storage and torch.pointer(storage) or torch.pointer(tensor),
    tensor:storageOffset(),
    tensor:nElement()
  )
end

---Goes through a model's modules, parents first.
---@param model nn.Module
---@param visit fun(module: nn.Module, parts: nn.Part[])
---@param partsOf? table<nn.Module, nn.Part[]> in the place of their own names
function naming.walk(model, visit, partsOf)
  local taken = {}
  local function walk(module, path)
    local name = type(module.name) == "string" and not taken[module.name] and module.name or path
    taken[name] = true
    visit(module, (partsOf or {})[module] or module.savedAs or { { name = name } })
    for i, child in ipairs(module.modules or {}) do
      walk(child, naming.join(name, i))
    end
  end
  walk(model, "")
end

---@param outer string
---@param inner string|integer
---@return string
function naming.join(outer, inner)
  return outer == "" and tostring(inner) or outer .. "." .. inner
end

---@param tensor? torch.Tensor
---@param part nn.Part
---@param first integer
---@param isWeight boolean
---@return torch.Tensor? view
local function viewOf(tensor, part, first, isWeight)
  tensor = tensor and part.rows and tensor:narrow(1, first, part.rows) or tensor
  if tensor and isWeight then
    return part.shape and tensor:view(table.unpack(part.shape))
      or part.transposed and tensor:t()
      or tensor
  end
  return tensor
end

---Every parameter under each of its names, so a tied one is there more than once.
---@param model nn.Module
---@param partsOf? table<nn.Module, nn.Part[]>
---@return nn.Named[]
function naming.all(model, partsOf)
  local list = {}
  naming.walk(model, function(module, parts)
    local first, own = 1, naming.fieldsOf(module)
    for _, part in ipairs(parts) do
      for _, pair in ipairs(own) do
        local field, isWeight = pair[1], pair[1] == "weight"
        local gradient = not (module.frozen or {})[field] and module[pair[2]] or nil
        local entry = { module = module, field = field }
        if module.nameAdapter and not (isWeight or field == "bias") then
          list[#list + 1] = module:nameAdapter(entry, part, first, gradient)
        else
          entry.name = isWeight and part.bare and part.name or naming.join(part.name, field)
          entry.tensor = viewOf(module[field], part, first, isWeight)
          entry.gradient, list[#list + 1] = viewOf(gradient, part, first, isWeight), entry
        end
      end
      first = first + (part.rows or 0)
    end
  end, partsOf)
  return list
end

---As `all`, with a tied parameter under its first name only.
---@param model nn.Module
---@param partsOf? table<nn.Module, nn.Part[]>
---@return nn.Named[] distinct
---@return table<string, nn.Named> repeats by each later name, the entry that has the first
function naming.distinct(model, partsOf)
  local list, repeats, seen = {}, {}, {}
  for _, entry in ipairs(naming.all(model, partsOf)) do
    local memory = naming.memoryOf(entry.tensor)
    repeats[entry.name], list[#list + 1] = seen[memory], not seen[memory] and entry or nil
    seen[memory] = seen[memory] or entry
  end
  return list, repeats
end

return naming
