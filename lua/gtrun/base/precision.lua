-- What layers, criteria and optimisers need to know about 16-bit tensors.

local classes = require("gtrun.core").classes
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")

local pairs, setmetatable, type, classOf = pairs, setmetatable, type, debug.getmetatable

local precision = { LARGEST_HALF = 65504 }

---@type table<table, table> tensor class -> the class in which its sums and statistics are kept
local wide = {}
---@type table<table, integer> 16-bit class -> how far it holds every whole number
local exactUpTo = {}
---@type table<table, boolean> the classes of halves, whose range is too small for many gradients
local isHalf = {}

for name, class in pairs(classes) do
  wide[class] = class.isContiguous and class or nil
  local cuda, kind = name:match("^torch%.(C?u?d?a?)(.*)Tensor$")
  if kind == "Half" or kind == "BFloat16" then
    wide[class] = classes[cuda == "" and "torch.FloatTensor" or "torch.CudaTensor"]
    exactUpTo[class], isHalf[class] = kind == "Half" and 2048 or 256, kind == "Half"
  end
end
precision.wide, precision.exactUpTo, precision.isHalf = wide, exactUpTo, isHalf

---Functions that take a gt.LossScaler's scale after their usual arguments: a criterion's
---updateGradInput, which multiplies by it, and an optimiser, which divides. An optimiser that
---chooses where to evaluate is listed as false, since a step of it cannot be skipped.
---@type table<function, boolean>
precision.takesScale = setmetatable({}, { __mode = "k" })

---A buffer for sums over `tensor`.
---@param buffer torch.Tensor? is returned if it has the right class
---@param tensor torch.Tensor
---@return torch.Tensor
function precision.wideBuffer(buffer, tensor)
  local class = wide[classOf(tensor)]
  if not class then
    errors.raise("expected a tensor as input, got %s", errors.describe(tensor))
  end
  return classOf(buffer) == class and buffer or class.new()
end

---Refuses ids or labels whose type may already have rounded them to a neighbour.
---@param what string such as "ids"
---@param ids any only a tensor is checked
---@param largest integer that one may be
function precision.checkIds(what, ids, largest)
  local limit = exactUpTo[classOf(ids)]
  if limit and largest > limit then
    errors.raise(
      "a %s holds whole numbers exactly only up to %d, and these %s go up to %d; keep them in a %s",
      ids:type(),
      limit,
      what,
      largest,
      ids:type():find("Cuda") and "torch.CudaLongTensor" or "torch.LongTensor"
    )
  end
end

-- The scale of half gradients. src/door/scale.h explains it. A loss starts one like this:
--
--   local exponent = precision.exponentFor(input, factor)
--   gradInput:mul(slopes, factor * 2 ^ exponent)
--   precision.declare(gradInput, exponent)

---The power of two by which a loss should scale its gradient; 0 for any type but half.
---@param input torch.Tensor of the gradient's class
---@param factor number that averaging puts on each element
---@param slope? number about how large the elements are without that factor; 1 by default
---@return integer exponent
function precision.exponentFor(input, factor, slope)
  return isHalf[classOf(input)] and kernels.scale_for(factor, slope) or 0
end

---Says that a gradient was computed 2^exponent times too large. Scripts then see its true values.
---@param gradient torch.Tensor
---@param exponent integer from exponentFor
---@return torch.Tensor gradient
function precision.declare(gradient, exponent)
  if exponent ~= 0 then
    kernels.declare_scale(gradient, exponent)
  end
  return gradient
end

---Says that a gradient in a wider type starts a scale if it is converted to half.
---@generic T
---@param gradient T a tensor or a table of them
---@return T gradient
function precision.mayNarrow(gradient)
  local class = classOf(gradient)
  if class and wide[class] == class then
    kernels.may_start_scale(gradient)
  elseif type(gradient) == "table" and not class then
    for _, part in pairs(gradient) do
      precision.mayNarrow(part)
    end
  end
  return gradient
end

---The count of ops with a half result so far.
precision.halfOps = kernels.half_ops

local ENDS_SWEEP = setmetatable({}, {
  __close = function()
    kernels.set_sweeping(false)
  end,
})

---Until the result is closed, all ops are taken to work on gradients, so that any small factor starts
---a scale. Nothing changes unless the forward pass used halves.
---@param halves boolean whether it did, by precision.halfOps
---@return table? closable
function precision.sweep(halves)
  return halves and not kernels.set_sweeping(true) and ENDS_SWEEP or nil
end

---Says that a gradient is about to be written part by part, so that what it held before does not
---limit the parts' scale.
---@param gradient torch.Tensor
---@return torch.Tensor gradient whose elements are now undefined
function precision.forget(gradient)
  if isHalf[classOf(gradient)] then
    kernels.forget_scale(gradient)
  end
  return gradient
end

---Says that a tensor holds the gradients of parameters: the scale is divided out of them, and they
---are a sum, as below.
---@param gradient torch.Tensor
---@return torch.Tensor gradient
function precision.keepTrue(gradient)
  if exactUpTo[classOf(gradient)] then
    kernels.mark_gradient(gradient)
  end
  return gradient
end

---Says that a tensor holds parameters, so that whatever is added to them goes through their float
---copy (src/door/master.h).
---@param parameters any
function precision.markParameters(parameters)
  if exactUpTo[classOf(parameters)] then
    kernels.mark_parameters(parameters)
  end
end

---Says that many terms may be added to a tensor. Past a few, they add up in a float copy.
---@param sum torch.Tensor
---@return torch.Tensor sum
function precision.markSum(sum)
  if exactUpTo[classOf(sum)] then
    kernels.mark_sum(sum)
  end
  return sum
end

---A step of plain gradient descent. 16-bit parameters take it in their float copy, as under an
---optimiser, so steps too small for them add up.
---@param parameters torch.Tensor
---@param gradient torch.Tensor
---@param rate number
function precision.descend(parameters, gradient, rate)
  if exactUpTo[classOf(parameters)] and parameters:dim() > 0 then
    local master, plainRule, noFlags = kernels.master(parameters), 0, 0
    -- stylua: ignore
    kernels.update(
      parameters, gradient, master, nil, nil, nil, nil, plainRule, noFlags, rate, 0, 0, 0, 0, 0, 0, 1
    )
  else
    parameters:add(-rate, gradient)
  end
end

return precision
