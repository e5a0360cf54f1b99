-- The argument conventions that the image functions share. `op` is the function's name.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local torch = require("torch")

local getmetatable, ipairs, pairs, select, tonumber, tostring, type =
  getmetatable, ipairs, pairs, select, tonumber, tostring, type
local abs, concat, format, modf = math.abs, table.concat, string.format, math.modf
local isTensor = torch.isTensor

local arguments = {}

local LARGEST = 2 ^ 31 - 1
local NATIVE =
  { ["torch.ByteTensor"] = true, ["torch.FloatTensor"] = true, ["torch.DoubleTensor"] = true }

---@param op string
---@param message string a format
---@param ... any
function arguments.fail(op, message, ...)
  errors.raise("image.%s: %s", op, format(message, ...))
end
local fail = arguments.fail

---@param value any
---@return string
function arguments.show(value)
  local kind = type(value)
  return kind == "string" and "'" .. value .. "'"
    or (kind == "number" or kind == "boolean") and tostring(value)
    or errors.describe(value)
end
local show = arguments.show

---@param op string
---@param value any
---@param channels? integer how many it must have
---@return torch.Tensor image
function arguments.image(op, value, channels)
  local dim = isTensor(value) and value:dim()
  if channels and (dim ~= 3 or value:size(1) ~= channels) then
    fail(op, "expected a %dxHxW image, got %s", channels, show(value))
  elseif dim ~= 2 and dim ~= 3 then
    fail(op, "expected an HxW or CxHxW image, got %s", show(value))
  end
  return value
end

---@param image torch.Tensor
---@return integer height
---@return integer width
function arguments.extent(image)
  local dim = image:dim()
  return image:size(dim - 1), image:size(dim)
end

---@param op string
---@param name string
---@param value any
---@return number
function arguments.number(op, name, value)
  local number = tonumber(value)
  if not number or number - number ~= 0 then
    fail(op, "expected a finite number as %s, got %s", name, show(value))
  end
  return number --[[@as number]]
end

---Drops a fraction, as Torch7 did.
---@param op string
---@param name string
---@param value any
---@param least? integer
---@return integer
function arguments.integer(op, name, value, least)
  local number = modf(arguments.number(op, name, value))
  if abs(number) > LARGEST then
    fail(op, "%s is too large: %s", name, show(value))
  elseif least and number < least then
    fail(op, "%s must be at least %d, got %s", name, least, show(value))
  end
  return number // 1 | 0
end

---@param op string
---@param name string
---@param value any
---@param choices string[] the first is the default
---@return string
function arguments.choice(op, name, value, choices)
  for _, choice in ipairs(choices) do
    if value == nil or value == choice then
      return choice
    end
  end
  fail(op, "%s must be one of %s, got %s", name, concat(choices, ", "), show(value))
  return ""
end

---Splits `[dst,] src, ...`.
---@param op string
---@param tensors integer how many tensors the arguments start with if there is no `dst`
---@param most integer how many arguments there may be without `dst`
---@param ... any
---@return torch.Tensor? dst
---@return any ...
function arguments.destination(op, tensors, most, ...)
  if isTensor((...)) and select("#", ...) > tensors and isTensor((select(tensors + 1, ...))) then
    fields.atMost("image." .. op, most + 1, ...)
    return ...
  end
  fields.atMost("image." .. op, most, ...)
  return nil, ...
end

-- Torch7's programs pass these misspelt options, such as `nrows`, and ran for all that. Only a picture
-- to look at depends on them, so they get a warning.
local ONLY_SHOW = { display = true, toDisplayTensor = true }

---@param op string
---@param given table
---@param names string[]
function arguments.checkNames(op, given, names)
  local known = {}
  for _, name in ipairs(names) do
    known[name] = true
  end
  for name in pairs(given) do
    if not known[name] then
      local message = "image.%s: unknown option %s; the options are %s"
      if ONLY_SHOW[op] then
        errors.warnOnce(op .. show(name), message, op, show(name), concat(names, ", "))
      else
        errors.raise(message, op, show(name), concat(names, ", "))
      end
    end
  end
end

---Takes arguments in order, or by name from one table.
---@param op string
---@param names string[]
---@param ... any
---@return table<string, any>
function arguments.named(op, names, ...)
  local first = ...
  if select("#", ...) == 1 and type(first) == "table" and not getmetatable(first) then
    if first[1] == nil then
      arguments.checkNames(op, first, names)
      return first
    end
  end
  fields.atMost("image." .. op, #names, ...)
  local values, given = {}, { ... }
  for i, name in ipairs(names) do
    values[name] = given[i]
  end
  return values
end

---@param image torch.Tensor
---@return boolean taken by the C code as it is
function arguments.isNative(image)
  return NATIVE[image:type()] == true
end

---The image itself, or a copy in a type that the C code takes.
---@param image torch.Tensor
---@return torch.Tensor
function arguments.native(image)
  local name = image:type()
  if NATIVE[name] then
    return image
  elseif name == "torch.CudaByteTensor" then
    return image:byte()
  end
  return name == "torch.CudaTensor" and image:float() or image:double()
end

---Hands over a new result: in `dst` if there is one, which may be the source or overlap it.
---@param dst torch.Tensor?
---@param result torch.Tensor
---@param source torch.Tensor gives the type if there is no `dst`
---@return torch.Tensor
function arguments.deliver(dst, result, source)
  if not dst then
    return result:typeAs(source)
  elseif not dst:isSameSizeAs(result) then
    dst:resize(result:size())
  end
  return dst:copy(result)
end

return arguments
