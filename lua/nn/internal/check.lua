-- Checks of the arguments that layers use before any op has seen them.

local errors = require("gtrun.base.errors")
local isInstance = require("gtrun.base.isInstance")

local isTensor = require("torch").isTensor
local floor, select, tonumber, tostring, type = math.floor, select, tonumber, tostring, type

local check = {}

---@param what string
---@param value any
---@param least? integer 1 by default
---@return integer value truncated
function check.size(what, value, least)
  local number = tonumber(value)
  if not (number and number >= (least or 1) and number < 2 ^ 62) then
    errors.raise("expected %s to be %d or more, got %s", what, least or 1, tostring(value))
  end
  return floor(number --[[@as number]])
end

---@param what string
---@param value any
---@return boolean? value
function check.flag(what, value)
  if value ~= nil and type(value) ~= "boolean" then
    errors.raise("expected %s to be true or false, got %s", what, errors.describe(value))
  end
  return value
end

---@param what string
---@param value any
function check.tensor(what, value)
  if not isTensor(value) then
    errors.raise("expected a tensor as %s, got %s", what, errors.describe(value))
  end
end

---@param what string
---@param value any
function check.list(what, value)
  if type(value) ~= "table" or value[1] == nil then
    local got = type(value) == "table" and "an empty table" or errors.describe(value)
    errors.raise("expected a table of tensors as %s, got %s", what, got)
  end
end

---@param what string
---@param value any
function check.pair(what, value)
  check.list(what, value)
  if not (#value == 2 and isTensor(value[1]) and isTensor(value[2])) then
    errors.raise(
      "expected two tensors as %s, got %d entries, starting with %s and %s",
      what,
      #value,
      errors.describe(value[1]),
      errors.describe(value[2])
    )
  end
end

---@param ... any numbers, or one LongStorage
---@return torch.Storage sizes
function check.sizes(...)
  local torch = require("torch")
  local stored = torch.isStorage((...))
  local sizes = stored and torch.totable((...)) or { ... }
  for i = 1, stored and #sizes or math.max(select("#", ...), 1) do
    sizes[i] = check.size("each size", sizes[i])
  end
  return torch.LongStorage(sizes)
end

---@param op string the function that was given it
---@param value any
function check.model(op, value)
  if not isInstance(value, "nn.Module") then
    errors.raise("%s: expected a module, got %s", op, errors.describe(value))
  end
end

---@param value any
function check.criterion(value)
  if not (type(value) == "table" and value.updateOutput) then
    errors.raise("expected a criterion, got %s", errors.describe(value))
  end
end

---@param state any that forward leaves for backward
function check.forwarded(state)
  if not state then
    errors.raise("backward needs the state of a forward pass; call forward first")
  end
end

---@param what string
---@param value any
---@return number value
function check.number(what, value)
  if type(value) ~= "number" then
    errors.raise("expected a number as %s, got %s", what, errors.describe(value))
  end
  return value
end

---@param what string
---@param value any
---@param like torch.Tensor
function check.sameSize(what, value, like)
  if not (isTensor(value) and value:isSameSizeAs(like)) then
    errors.raise("expected %s as %s, got %s", errors.describe(like), what, errors.describe(value))
  end
end

---@param input any
function check.image(input)
  if not (isTensor(input) and (input:dim() == 3 or input:dim() == 4)) then
    errors.raise("expected a 3-D image or a 4-D batch, got %s", errors.describe(input))
  end
end

---@param input any
---@param dimension integer a negative one counts from the last
---@param sampleDims? integer an input with one more is a batch, which `dimension` does not count
---@return integer dim of the input
function check.dimension(input, dimension, sampleDims)
  check.tensor("input", input)
  local dims = input:dim()
  local dim = dimension < 0 and dims + 1 + dimension
    or dimension + (sampleDims and dims == sampleDims + 1 and 1 or 0)
  if dim < 1 or dim > dims then
    errors.raise("%s has no dimension %d", errors.describe(input), dimension)
  end
  return dim
end

return check
