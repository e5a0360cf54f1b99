-- The ops that have a gradient, and the few of them that the others are built on.
--
-- `ops.name(...)` runs one and gives a new tensor, on a tape or off it. Operands have one shape: a
-- broadcast is an expanded view, whose gradient the sweep adds up. Gradients are written with ops,
-- so that they can be differentiated in turn. The files of rules/ define the rest, and say what
-- each call of `torch` comes to.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local native = require("gt.grad.native")
local precision = require("gtrun.base.precision")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")

local apply, classOf, reshaped = record.apply, debug.getmetatable, native.reshaped

---Item i of a rule gives the gradient of operand i, or nil for zero: `function(g, y, operands...)`,
---where y is the result and g its gradient. The names of its parameters tell the tape what to keep.
---One that starts with "_" is not used, and one that starts with "like" only for its shape and class.
---@class gt.grad.Rule
---@field forward? fun(out: torch.Tensor, ...: any) resizes `out`, which may be an operand
---@field class? fun(...: any): torch.Tensor has the result's class, if the first operand does not
---@field elementwise? boolean
---@field heavy? boolean a product or a convolution, before which nothing fuses
---@field inputs? integer how many leading operands `all` or `joint` gives gradients for
---@field all? fun(wanted: table<integer, true>, g: torch.Tensor, y: torch.Tensor, ...: any): table
---@field joint? fun(wanted: table<integer, true>, gradients: table, ...: any): table see record.join
---@field needs table<integer|"all", integer> the bits of gt.grad.Node.needs, for each gradient
---@field [integer] fun(g: torch.Tensor, y: torch.Tensor, ...: any): torch.Tensor?

---@class gt.grad.ops
---@field rules table<string, gt.grad.Rule>
---@field calls table<string, function> by a binding's name; see dispatch.lua
---@field elementwise table<string, true> the calls that broadcast constants too
---@field takesTensors table<string, true> those that take a tensor of one element for a number
---@field [string] function
local ops = { rules = {}, calls = {} }

---@param gradient function
---@param first integer the place of y among its parameters
---@return integer needs
local function needsOf(gradient, first)
  local needs = 0
  for place = first, debug.getinfo(gradient, "u").nparams do
    local name = debug.getlocal(gradient, place)
    if not (name:find("^_") or name:find("^like")) then
      needs = needs | 1 << place - first
    end
  end
  return needs
end

---@param name string
---@param rule table a gt.grad.Rule, without `needs`
---@return gt.grad.Rule rule
function ops.define(name, rule)
  rule.needs = { all = rule.all and needsOf(rule.all, 3) }
  for position, gradient in pairs(rule) do
    if math.type(position) then
      rule.needs[position] = needsOf(gradient, 2)
    end
  end
  ops.rules[name] = rule
  ops[name] = function(...)
    return apply(rule, nil, ...)
  end
  return rule
end

---Runs the op that gives an operand's whole gradient, which for a leaf goes straight to its place.
---@param operand torch.Tensor
---@param name string of a rule whose result has the first argument's class
---@param ... any
---@return torch.Tensor gradient
function ops.gradientFor(operand, name, ...)
  return apply(ops.rules[name], tape.placeOf(operand, (...)), ...)
end

---@type table<table, torch.Tensor> class -> an empty tensor of it
local examples = setmetatable({}, {
  __index = function(known, class)
    known[class] = class.new()
    return known[class]
  end,
})

---@type table<table, table<string, torch.Tensor>> by class, the results of `ofKind`
local kinds = {}

---@param tensor torch.Tensor
---@param kind string such as "Long"
---@return torch.Tensor empty of that kind, and Cuda if the tensor is
function ops.ofKind(tensor, kind)
  local class = classOf(tensor)
  local known = kinds[class] or {}
  if not known[kind] then
    local prefix = class.__typename:find("^torch%.Cuda") and "torch.Cuda" or "torch."
    kinds[class], known[kind] = known, examples[torch.getmetatable(prefix .. kind .. "Tensor")]
  end
  return known[kind]
end

---@type table<table, boolean> by tensor class
local floating = setmetatable({}, {
  __index = function(known, class)
    local kind = class.__typename:gsub("Cuda", "")
    known[class] = not (kind:find("Byte") or kind:find("Char") or kind:find("Short"))
      and not (kind:find("Int") or kind:find("Long"))
    return known[class]
  end,
})

---@param tensor torch.Tensor
---@return boolean
function ops.isFloating(tensor)
  return floating[classOf(tensor)]
end

---@param tensor torch.Tensor
---@return torch.Tensor empty of the class in which its sums are kept: float for 16 bits, and double
---for integers
function ops.wideClass(tensor)
  local class = classOf(tensor)
  return floating[class] and examples[precision.wide[class]] or ops.ofKind(tensor, "Double")
end

ops.rules.copy = record.COPY

---@param x torch.Tensor
---@return torch.Tensor
function ops.copy(x)
  return apply(record.COPY, nil, x)
end

ops.define("detach", { elementwise = true, forward = record.COPY.forward })

-- cast(x, {like = tensor}). In a table, that tensor is no operand: only its class and device count.
ops.define("cast", {
  elementwise = true,
  class = function(_, to)
    return to.like
  end,
  forward = function(out, x, to)
    local beside = to.like:getDevice() > 0 and to.like or x
    kernels.resize_beside(out, beside, x:size()):copy(x)
  end,
  function(g, _, likeX)
    return ops.convert(g, likeX)
  end,
})

-- A conversion to integers has no gradient.
ops.define("truncate", { class = ops.rules.cast.class, forward = ops.rules.cast.forward })

---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor converted x with the class of `like`, and on its device if it has one
function ops.convert(x, like)
  local device = like:getDevice()
  if classOf(x) == classOf(like) and (device == 0 or device == x:getDevice()) then
    return x
  end
  return (floating[classOf(like)] and ops.cast or ops.truncate)(x, { like = native.alias(like) })
end

---@param x torch.Tensor
---@return torch.Tensor wide x in the class in which its sums are kept
function ops.widen(x)
  return ops.convert(x, ops.wideClass(x))
end

---@param x torch.Tensor
---@param ... any sizes, or a tensor that has them
---@return torch.Tensor reshaped a view, or a copy if the strides allow none
function ops.reshape(x, ...)
  return reshaped(x, ...) or reshaped(ops.copy(x), ...) --[[@as torch.Tensor]]
end

---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor view of x with the shape of `like`, which it must broadcast to
function ops.expand(x, like)
  local view = native.broadcast(x, like)
  if not (view and view:isSameSizeAs(like)) then
    errors.raise("%s does not broadcast to %s", errors.describe(x), errors.describe(like))
  end
  return view
end

---A view with a new dimension of size 1, at a place from 1 to one more than x has.
---@type fun(x: torch.Tensor, dim: integer): torch.Tensor
ops.unsqueeze = require("gtrun.core").unsqueeze

-- filled(beside, sizes, value)
ops.define("filled", {
  forward = function(out, beside, sizes, value)
    kernels.resize_beside(out, beside, sizes):fill(value)
  end,
})

---@param beside torch.Tensor
---@param sizes torch.Storage
---@return torch.Tensor zeros of that tensor's class and device
function ops.zeros(beside, sizes)
  return ops.filled(beside, sizes, 0)
end

---@param beside torch.Tensor
---@param count integer
---@return torch.Tensor vector a plain one, not filled, for parameters or their gradients
function ops.vector(beside, count)
  return precision.keepTrue(kernels.resize_beside(beside.new(), beside, count))
end

---@param beside torch.Tensor
---@param first integer
---@param last integer
---@return torch.Tensor indices longs, up or down from first to last; a `tape.temporary`
function ops.range(beside, first, last)
  local indices = tape.temporary(beside, ops.ofKind(beside, "Long"))
  kernels.resize_beside(indices, beside, math.abs(last - first) + 1)
  return indices:range(first, last, last < first and -1 or 1)
end

---Gives a call's result: the value, or the tensor that the caller named, which it is copied to.
---@param target? torch.Tensor
---@param value torch.Tensor
---@return torch.Tensor
function ops.deliver(target, value)
  return target and apply(record.COPY, target, ops.convert(value, target)) or value
end

---@return boolean twice whether what runs now may be differentiated twice, which fused ops cannot
function ops.twice()
  local running = tape.running
  return running ~= nil and running.level > 1
end

---As precision.exponentFor. A recorded sweep starts no scale, as it could not be run again.
---@param x torch.Tensor
---@param factor number
---@return integer
function ops.exponentFor(x, factor)
  return tape.running.temporaries and precision.exponentFor(x, factor) or 0
end

---@param x torch.Tensor of one element
---@return torch.Tensor standIn the same, marked as what Torch7 would have given as a number
function ops.asNumber(x)
  local key = native.key(x)
  return tape.isLabel(key) and native.alias(x:dim() == 1 and x or ops.reshape(x, 1), -key) or x
end

return ops
