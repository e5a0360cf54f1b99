-- What layers, criteria and optimisers need to know about 16-bit tensors.

local classes = require("gtrun.core").classes
local errors = require("gtrun.base.errors")

local pairs, setmetatable, classOf = pairs, setmetatable, debug.getmetatable

local SMALLEST_NORMAL_HALF = 2 ^ -14

local precision = {}

---@type table<table, table> tensor class -> the class in which its sums and statistics are kept
precision.wide = {}
---@type table<table, integer> 16-bit class -> how far it holds every whole number
precision.exactUpTo = {}

for name, class in pairs(classes) do
  precision.wide[class] = class.isContiguous and class or nil
  local cuda, kind = name:match("^torch%.(C?u?d?a?)(.*)Tensor$")
  if kind == "Half" or kind == "BFloat16" then
    precision.wide[class] = classes[cuda == "" and "torch.FloatTensor" or "torch.CudaTensor"]
    precision.exactUpTo[class] = kind == "Half" and 2048 or 256
  end
end

---Functions that take a loss scale after their usual arguments: a criterion's updateGradInput,
---which multiplies by it, and an optimiser, which divides. An optimiser that chooses where to
---evaluate is listed as false, since a step of it cannot be skipped.
---@type table<function, boolean>
precision.takesScale = setmetatable({}, { __mode = "k" })

---A buffer for sums over `tensor`.
---@param buffer torch.Tensor? is returned if it has the right class
---@param tensor torch.Tensor
---@return torch.Tensor
function precision.wideBuffer(buffer, tensor)
  local class = precision.wide[classOf(tensor)]
  if not class then
    errors.raise("expected a tensor as input, got %s", errors.describe(tensor))
  end
  return classOf(buffer) == class and buffer or class.new()
end

---For a criterion's backward when no loss scale was given.
---@param input torch.Tensor
---@param factor number that averaging puts on each element's gradient
function precision.warnOfUnderflow(input, factor)
  if factor < SMALLEST_NORMAL_HALF and precision.exactUpTo[classOf(input)] == 2048 then
    errors.warnOnce(
      "half underflow",
      "averaging the loss multiplies each gradient by %.2g, which is below half's normal range "
        .. "(from 6.1e-05), so gradients lose their digits or become 0; train with gt.LossScaler, "
        .. "or in bfloat16",
      factor
    )
  end
end

return precision
