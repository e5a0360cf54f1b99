-- Trees: a tensor, or plain tables of them nested to any depth, with any other values among them.

local type = type

---Visits the tensors in the order of their keys. `onlyTensors` leaves all other values out of the
---result. With `lists` it enters tables with a metatable too, unless they are of a Torch class.
---@type fun(value: any, twin: any, visit: function, onlyTensors: boolean?, lists: boolean?): any
local map = require("gtrun.core").map_tree

local tree = {}

---An order of keys that does not depend on how a table was built.
---@param a any
---@param b any
---@return boolean
function tree.precedes(a, b)
  if type(a) ~= type(b) then
    return type(a) < type(b)
  end
  return (type(a) == "number" or type(a) == "string") and a < b
end

---The tree with what `visit` gives in the place of each tensor. Tables that hold no change stay.
---@param value any
---@param visit fun(tensor: torch.Tensor, twin: any): any
---@param twin? any a tree of the same form, whose items `visit` gets too
---@return any
function tree.map(value, visit, twin)
  return map(value, twin, visit)
end

---As `map`, for parameters, which may be held in such tables as Penlight's lists.
---@param value any
---@param visit fun(tensor: torch.Tensor, twin: any): any
---@param onlyTensors? boolean
---@return any
function tree.mapParameters(value, visit, onlyTensors)
  return map(value, nil, visit, onlyTensors, true)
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
  return map(value, nil, function()
    i = i + 1
    return tensors[i]
  end)
end

return tree
