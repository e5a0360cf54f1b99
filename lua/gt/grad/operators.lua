-- The operators and conversions of tensors while tracing is on. A reduction then gives a tensor
-- where Torch7 gives a number, so what Lua does with a number must work on that too.

local classes = require("gtrun.core").classes
local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local tape = require("gt.grad.tape")
local torch = require("torch")
local trail = require("gt.grad.trail")

local isNumber, isOn, isTensor, stage = native.is_number, native.is_on, torch.isTensor, trail.stage

---Each gets the plain method or metamethod first.
---@type table<string, fun(plain: function?, ...: any): any>
local TRACED = {}

---A tensor of one element scales, unless Torch7 has a product for the two.
function TRACED.__mul(plain, a, b)
  if not (isTensor(a) and isTensor(b)) then
    return plain(a, b)
  end
  local left, right = a:dim(), b:dim()
  if left == 2 and right == 2 and a:size(2) == b:size(1) then
    return torch.mm(a, b)
  end
  local product = right == 1 and left > 0 and left <= 2 and a:size(left) == b:size(1)
  if (not product or isNumber(a) or isNumber(b)) and (a:nElement() == 1 or b:nElement() == 1) then
    return torch.cmul(a, b)
  end
  return plain(a, b)
end

function TRACED.__div(_, a, b)
  if not isTensor(a) then
    return torch.mul(torch.cinv(b), a)
  end
  return (isTensor(b) and torch.cdiv or torch.div)(a, b)
end

function TRACED.__idiv(_, a, b)
  return torch.floor(a / b)
end

function TRACED.__mod(_, a, b)
  if not isTensor(a) then
    return a - torch.cmul(b, a // b)
  end
  return (isTensor(b) and torch.cremainder or torch.remainder)(a, b)
end

function TRACED.__pow(_, a, b)
  return (isTensor(a) and isTensor(b) and torch.cpow or torch.pow)(a, b)
end

---@param tensor torch.Tensor
local function read(tensor)
  tape.read(tensor)
end

---Waits for the device. A branch has no gradient, so none is lost.
---@param value any
---@return any number
local function compared(value)
  if not isTensor(value) then
    return value
  elseif value:nElement() ~= 1 then
    errors.raise("only a tensor of one element can be compared, got %s", errors.describe(value))
  end
  stage(read, value)
  return native.element(value)
end

function TRACED.__lt(_, a, b)
  return compared(a) < compared(b)
end

function TRACED.__le(_, a, b)
  return compared(a) <= compared(b)
end

---@param x torch.Tensor
---@param name string of a tensor class
---@return torch.Tensor? converted nil if x is not traced
local function converted(x, name)
  local result = tape.isTraced(x) and ops.convert(x, classes[name].new()) or nil
  return result and isNumber(x) and ops.asNumber(result) or result
end

---The plain method would make its result outside the tape's pool.
function TRACED.type(plain, x, name)
  local class = classes[name]
  return class and class.isContiguous and x:dim() > 0 and stage(converted, x, name)
    or plain(x, name)
end

for _, class in pairs(classes) do
  for name, traced in pairs(rawget(class, "isContiguous") and TRACED or {}) do
    local plain = rawget(class, name)
    class[name] = function(a, b)
      if isOn() then
        return traced(plain, a, b)
      elseif not plain then
        local message = "a tensor has the %s operator only inside gt.grad or gt.trace"
        errors.raise(message, name:sub(3))
      end
      return plain(a, b)
    end
  end
end
