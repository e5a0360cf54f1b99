-- Helpers for modules whose inputs are tensors or nested tables of them.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local ipairs, pairs, type = ipairs, pairs, type
local isTensor, unsqueeze = torch.isTensor, require("gtrun.core").unsqueeze

---@alias nn.Value any a tensor, or a table of such values

---@class nn.utils
local utils = { recursiveType = require("nn.internal.copy").convert }
nn.utils = utils

---`nn.utils.recursiveType(value, name [, cache]): any` Converts every tensor in a value to the
---named class.

---@param value any
local function refuse(value)
  errors.raise("expected a tensor or a table of tensors, got %s", errors.describe(value))
end

---Applies `leaf` to matching tensors, making the parts of `target` that it lacks.
---@param target nn.Value
---@param source nn.Value
---@param leaf fun(target: torch.Tensor, source: torch.Tensor)
---@return nn.Value target
local function mirror(target, source, leaf)
  if isTensor(source) then
    target = isTensor(target) and target or source.new()
    leaf(target, source)
  elseif type(source) == "table" then
    target = type(target) == "table" and target or { target }
    for key, part in pairs(source) do
      target[key] = mirror(target[key], part, leaf)
    end
    for key in pairs(target) do
      target[key] = source[key] and target[key]
    end
  else
    refuse(source)
  end
  return target
end

---@param target torch.Tensor
---@param source torch.Tensor
local function resize(target, source)
  target:resizeAs(source)
end

---@param target torch.Tensor
---@param source torch.Tensor
local function assign(target, source)
  target:resizeAs(source):copy(source)
end

---Gives `target` the nesting and the sizes of `source`. It may be nil.
---@param target nn.Value
---@param source nn.Value
---@return nn.Value target
---@return nn.Value source
function utils.recursiveResizeAs(target, source)
  return mirror(target, source, resize), source
end

---Makes `target`, which may be nil, a deep copy of `source`.
---@param target nn.Value
---@param source nn.Value
---@return nn.Value target
---@return nn.Value source
function utils.recursiveCopy(target, source)
  return mirror(target, source, assign), source
end

---Sets every element of every tensor.
---@param target nn.Value
---@param value number
---@return nn.Value target
function utils.recursiveFill(target, value)
  if isTensor(target) then
    return target:fill(value)
  elseif type(target) ~= "table" then
    refuse(target)
  end
  for _, part in pairs(target) do
    utils.recursiveFill(part, value)
  end
  return target
end

---`(target, [factor,] source)` Adds `factor`, 1 by default, times each tensor of `source` to its
---counterpart.
---@param target nn.Value
---@param factor nn.Value
---@param source? nn.Value
---@return nn.Value target
---@return nn.Value source
function utils.recursiveAdd(target, factor, source)
  if source == nil then
    factor, source = 1, factor
  end
  if type(source) == "table" then
    target = type(target) == "table" and target or { target }
    for key, part in pairs(source) do
      target[key] = utils.recursiveAdd(target[key], factor, part)
    end
  elseif not (isTensor(target) and isTensor(source)) then
    errors.raise("cannot add %s to %s", errors.describe(source), errors.describe(target))
  elseif factor == 1 then
    precision.markSum(target):add(source)
  else
    precision.markSum(target):add(factor, source)
  end
  return target, source
end

---`([view,] tensor [, dim])` A view with a new dimension of size 1.
---@param view torch.Tensor
---@param tensor any
---@param dim? integer its place; 1 by default
---@return torch.Tensor
function utils.addSingletonDimension(view, tensor, dim)
  if not isTensor(tensor) then
    require("nn.internal.check").tensor("input", view)
    return unsqueeze(view, tensor or 1)
  end
  return view:set(unsqueeze(tensor, dim or 1))
end

---Views `input` with the given sizes, or a copy of it if it is not contiguous.
---@param output torch.Tensor?
---@param input torch.Tensor
---@param ... any sizes
---@return torch.Tensor output
function utils.contiguousView(output, input, ...)
  return (output or input.new()):view(input:contiguous(), ...)
end

---Empties the named fields: tensors in place, tables by replacing them, anything else to nil.
---@generic T: table
---@param object T
---@param ... any names, or one list of them
---@return T object
function utils.clear(object, ...)
  for _, name in ipairs(type((...)) == "table" and (...) or { ... }) do
    local value = object[name]
    object[name] = isTensor(value) and value:set() or type(value) == "table" and {} or nil
  end
  return object
end

return utils
