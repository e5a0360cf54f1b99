-- The operators and conversions of tensors while tracing is on. A reduction then gives a tensor
-- where Torch7 gives a number, so what Lua does with a number must work on that too.

local classes = require("gtrun.core").classes
local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local tape = require("gt.grad.tape")
local torch = require("torch")

local isNumber, isOn, isTensor, paused =
  native.is_number, native.is_on, torch.isTensor, native.paused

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

---Waits for the device. A branch has no gradient, so none is lost.
---@param value any
---@return any number
local function compared(value)
  if not isTensor(value) then
    return value
  elseif value:nElement() ~= 1 then
    errors.raise("only a tensor of one element can be compared, got %s", errors.describe(value))
  end
  tape.read(value)
  return native.reshaped(value, 1)[1]
end

function TRACED.__lt(_, a, b)
  return paused(compared, a) < paused(compared, b)
end

function TRACED.__le(_, a, b)
  return paused(compared, a) <= paused(compared, b)
end

---The plain method would make its result outside the tape's pool.
function TRACED.type(plain, x, name)
  local class = classes[name]
  if not (class and class.isContiguous and tape.isTraced(x)) or x:dim() == 0 then
    return plain(x, name)
  end
  local converted = paused(ops.convert, x, class.new())
  return isNumber(x) and paused(ops.asNumber, converted) or converted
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
