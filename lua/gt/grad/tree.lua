-- Trees: a tensor, or plain tables of them nested to any depth, with any other values among them.

local core = require("gtrun.core")

---Visits the tensors in the order of their keys. `onlyTensors` leaves all other values out of the
---result. With `lists` it enters tables with a metatable too, unless they are of a Torch class.
---`visit` may be a list of what it would give, and `twin` is then the place of the first.
---@type fun(value: any, twin: any, visit: function|table, onlyTensors: boolean?, lists: boolean?): any
local map = core.map_tree

local tree = {}

---That order of keys, which does not depend on how a table was built.
---@type fun(a: any, b: any): boolean
tree.precedes = core.key_precedes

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
---@param twin any
---@return any[] twins what `twin` has in the place of each of the value's tensors, which may be nil
function tree.twins(value, twin)
  local twins, count = {}, 0
  tree.map(value, function(tensor, other)
    count = count + 1
    twins[count] = other
    return tensor
  end, twin)
  return twins
end

---The tensors, in the order of `map`; for parameters, in that of `mapParameters`.
---@type fun(value: any, parameters: true?): torch.Tensor[]
tree.tensors = core.list_tree

---@param value any
---@param tensors any[] one for each that `tree.tensors` gives
---@param first? integer where they start, 1 by default
---@return any tree with those in their places
function tree.fill(value, tensors, first)
  return map(value, first, tensors)
end

---As `fill`, for parameters.
---@param value any
---@param tensors any[]
---@return any
function tree.fillParameters(value, tensors)
  return map(value, nil, tensors, false, true)
end

return tree
