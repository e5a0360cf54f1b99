-- Element-wise ops, and the calls of `torch` that broadcast into them.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")

local apply, calls, classOf, rules = record.apply, ops.calls, debug.getmetatable, ops.rules
local broadcast, isNumber, isTensor = native.broadcast, native.is_number, torch.isTensor

---@param name string
---@param forward function
---@param ... function the gradient of each tensor in turn
---@return gt.grad.Rule
local function define(name, forward, ...)
  return ops.define(name, { elementwise = true, forward = forward, ... })
end

local function same(g)
  return g
end

local function negated(g)
  return ops.neg(g)
end

---@param x torch.Tensor
---@param sign 1|-1
---@return torch.Tensor 1 + sign x^2
local function onePlusSquare(x, sign)
  return ops.shift(ops.scaledProduct(x, x, sign), 1)
end

---@param out torch.Tensor
---@param a torch.Tensor
---@param b torch.Tensor
---@param k number
local function addScaled(out, a, b, k)
  torch.add(out, a, k, b)
end

-- stylua: ignore start

-- Of one tensor and numbers.
define("fill", function(out, x, k) out:resizeAs(x):fill(k) end)
define("shift", torch.add, same)
define("scale", torch.mul, function(g, _, _x, k) return ops.scale(g, k) end)
define("divide", torch.div, function(g, _, _x, k) return ops.divide(g, k) end)
define("neg", torch.neg, negated)
define("abs", torch.abs, function(g, _, x) return ops.cmul(g, ops.sign(x)) end)
define("frac", torch.frac, same)
define("fmod", torch.fmod, same)
define("remainder", torch.remainder, same)
define("lshift", torch.lshift, function(g, _, _x, k) return ops.lshift(g, k) end)
define("rshift", torch.rshift, function(g, _, _x, k) return ops.rshift(g, k) end)
define("cinv", torch.cinv, function(g, y) return ops.scaledProduct(ops.cmul(g, y), y, -1) end)
define("sqrt", torch.sqrt, function(g, y) return ops.scale(ops.cdiv(g, y), 0.5) end)
define("rsqrt", torch.rsqrt, function(g, y)
  return ops.scaledProduct(ops.cmul(ops.cmul(g, y), y), y, -0.5)
end)
define("exp", torch.exp, function(g, y) return ops.cmul(g, y) end)
define("log", torch.log, function(g, _, x) return ops.cdiv(g, x) end)
define("log1p", torch.log1p, function(g, _, x) return ops.cdiv(g, ops.shift(x, 1)) end)
define("sin", torch.sin, function(g, _, x) return ops.cmul(g, ops.cos(x)) end)
define("cos", torch.cos, function(g, _, x) return ops.scaledProduct(g, ops.sin(x), -1) end)
define("tan", torch.tan, function(g, y) return ops.cmul(g, onePlusSquare(y, 1)) end)
define("asin", torch.asin, function(g, _, x)
  return ops.cmul(g, ops.rsqrt(onePlusSquare(x, -1)))
end)
define("acos", torch.acos, function(g, _, x)
  return ops.scaledProduct(g, ops.rsqrt(onePlusSquare(x, -1)), -1)
end)
define("atan", torch.atan, function(g, _, x) return ops.cdiv(g, onePlusSquare(x, 1)) end)
define("sinh", torch.sinh, function(g, _, x) return ops.cmul(g, ops.cosh(x)) end)
define("cosh", torch.cosh, function(g, _, x) return ops.cmul(g, ops.sinh(x)) end)
define("tanh", torch.tanh, function(g, y) return ops.tanhGrad(g, y) end)
define("sigmoid", torch.sigmoid, function(g, y) return ops.sigmoidGrad(g, y) end)
define("clamp", torch.clamp, function(g, y, _x, low, high) return ops.between(g, y, low, high) end)
define("atLeast", torch.cmax, function(g, y, _x, k) return ops.above(g, y, k) end)
define("atMost", torch.cmin, function(g, y, _x, k) return ops.between(g, y, -math.huge, k) end)
define("pow", torch.pow, function(g, _, x, k)
  return k ~= 0 and ops.scaledProduct(g, k == 2 and x or ops.pow(x, k - 1), k) or nil
end)
define("powerOf", function(out, x, k) torch.pow(out, k, x) end, function(g, y, _x, k)
  return k ~= 0 and ops.scaledProduct(g, y, math.log(k)) or nil
end)
-- The p-th root of a sum of powers. Its gradient at 0 is taken as 0, so a norm's is too.
define("root", function(out, x, p)
  return p == 2 and torch.sqrt(out, x) or torch.pow(out, x, 1 / p)
end,
  function(g, y, x, p) return ops.guardedQuotient(ops.cmul(g, y), x, 1 / p) end)

-- Steps have no gradient.
for name in ("sign floor ceil round trunc bitand bitor bitxor cbitand cbitor cbitxor"):gmatch("%a+") do
  define(name, torch[name])
end
-- 1 where the two are equal, in their own class.
define("equal", torch.eq)
for name in ("eq ne lt le gt ge"):gmatch("%a+") do
  define(name, torch[name]).class = function(x) return ops.ofKind(x, "Byte") end
end

-- Of two tensors.
define("add", torch.add, same, same)
define("sub", torch.csub, same, negated)
define("addScaled", addScaled, same, function(g, _, _a, _b, k) return ops.scale(g, k) end)
define("cmul", torch.cmul,
  function(g, _, _a, b) return ops.cmul(g, b) end,
  function(g, _, a) return ops.cmul(g, a) end)
define("scaledProduct", kernels.scaled_product,
  function(g, _, _a, b, k) return ops.scaledProduct(g, b, k) end,
  function(g, _, a, _b, k) return ops.scaledProduct(g, a, k) end)
define("cdiv", torch.cdiv,
  function(g, _, _a, b) return ops.cdiv(g, b) end,
  function(g, y, _a, b) return ops.scaledProduct(ops.cdiv(g, b), y, -1) end)
define("guardedQuotient", kernels.guarded_quotient,
  function(g, _, _a, b, k) return ops.guardedQuotient(g, b, k) end,
  function(g, y, _a, b) return ops.guardedQuotient(ops.cmul(g, y), b, -1) end)
define("cpow", torch.cpow,
  function(g, _, a, b)
    return ops.unlessZero(ops.cmul(ops.cmul(g, b), ops.cpow(a, ops.shift(b, -1))), b)
  end,
  function(g, y, a) return ops.unlessZero(ops.cmul(ops.cmul(g, y), ops.log(a)), a) end)
define("cfmod", torch.cfmod, same,
  function(g, _, a, b) return ops.scaledProduct(g, ops.trunc(ops.cdiv(a, b)), -1) end)
define("cremainder", torch.cremainder, same,
  function(g, _, a, b) return ops.scaledProduct(g, ops.floor(ops.cdiv(a, b)), -1) end)
define("clshift", torch.clshift,
  function(g, _, _a, b) return ops.clshift(g, b) end,
  function(g, y) return ops.scaledProduct(g, y, math.log(2)) end)
define("crshift", torch.crshift,
  function(g, _, _a, b) return ops.crshift(g, b) end,
  function(g, y) return ops.scaledProduct(g, y, -math.log(2)) end)
define("atan2", torch.atan2,
  function(g, _, a, b)
    return ops.guardedQuotient(ops.cmul(g, b), ops.add(ops.pow(a, 2), ops.pow(b, 2)), 1)
  end,
  function(g, _, a, b)
    return ops.guardedQuotient(ops.cmul(g, a), ops.add(ops.pow(a, 2), ops.pow(b, 2)), -1)
  end)

---All of g where a is the larger, and half of it where they tie.
local function shareOfLarger(g, a, b)
  return ops.scaledProduct(g, ops.shift(ops.sign(ops.sub(a, b)), 1), 0.5)
end
define("cmax", torch.cmax,
  function(g, _, a, b) return shareOfLarger(g, a, b) end,
  function(g, _, a, b) return shareOfLarger(g, b, a) end)
define("cmin", torch.cmin,
  function(g, _, a, b) return shareOfLarger(g, b, a) end,
  function(g, _, a, b) return shareOfLarger(g, a, b) end)

-- Each of these is its first operand where the second passes a test, and elsewhere 0, even for NaN.
define("unlessZero", function(out, a, b) kernels.where(out, a, b, b) end,
  function(g, _, _a, b) return ops.unlessZero(g, b) end)
define("above", kernels.threshold_grad, function(g, _, _a, b, k) return ops.above(g, b, k) end)
define("between", kernels.clamp_grad, function(g, _, _a, b, low, high)
  return ops.between(g, b, low, high)
end)
define("where", kernels.where,
  function(g, _, _a, _b, condition) return ops.unlessZero(g, condition) end,
  function(g, _, _a, _b, condition) return ops.unlessZero(g, ops.equal(condition, 0)) end)

-- Activations. Their gradients are single ops, which have gradients too.
define("tanhGrad", kernels.tanh_grad,
  function(g, _, _a, y) return ops.tanhGrad(g, y) end,
  function(g, _, a, y) return ops.scaledProduct(ops.cmul(g, a), y, -2) end)
define("sigmoidGrad", kernels.sigmoid_grad,
  function(g, _, _a, y) return ops.sigmoidGrad(g, y) end,
  function(g, _, a, y) return ops.cmul(ops.cmul(g, a), ops.shift(ops.scale(y, -2), 1)) end)
define("relu", kernels.relu, function(g, y) return ops.above(g, y, 0) end)
define("threshold", kernels.threshold, function(g, _, x, k) return ops.above(g, x, k) end)
define("leaky", kernels.leaky_relu, function(g, _, _a, x, slope) return ops.leaky(g, x, slope) end)
define("softplus", kernels.softplus, function(g, _, x, beta)
  return ops.cmul(g, ops.sigmoid(ops.scale(x, beta)))
end)
define("elu", kernels.elu, function(g, y, _x, alpha)
  local negative = ops.equal(ops.relu(y), 0)
  return ops.where(ops.cmul(g, ops.shift(y, alpha)), g, negative)
end)

-- stylua: ignore end

---@param name string
---@param kernel string the function's; its gradient's is that and "_grad"
---@param curvature fun(x: torch.Tensor): torch.Tensor its second derivative
local function defineSmooth(name, kernel, curvature)
  local slope = name .. "Grad"
  define(name, kernels[kernel], function(g, _, x)
    return ops[slope](g, x)
  end)
  define(slope, kernels[kernel .. "_grad"], function(g, _, _a, x)
    return ops[slope](g, x)
  end, function(g, _, a, x)
    return ops.cmul(ops.cmul(g, a), curvature(x))
  end)
end

---The second derivative of x sigmoid(u), from u and its two derivatives.
local function gatedCurvature(x, u, slope, bend)
  local s = ops.sigmoid(u)
  local inner = ops.add(ops.cmul(ops.pow(slope, 2), ops.shift(ops.scale(s, -2), 1)), bend)
  return ops.sigmoidGrad(ops.addScaled(ops.cmul(x, inner), slope, 2), s)
end

defineSmooth("silu", "silu", function(x)
  return gatedCurvature(x, x, ops.fill(x, 1), ops.fill(x, 0))
end)
defineSmooth("gelu", "gelu", function(x)
  local square = ops.pow(x, 2)
  local density = ops.exp(ops.scale(square, -0.5))
  return ops.scaledProduct(density, ops.shift(square, -2), -(2 * math.pi) ^ -0.5)
end)
defineSmooth("geluTanh", "gelu_tanh", function(x)
  local linear = 2 * math.sqrt(2 / math.pi)
  local cubic = 0.044715 * linear
  local u = ops.addScaled(ops.scale(x, linear), ops.pow(x, 3), cubic)
  local slope = ops.shift(ops.scaledProduct(x, x, 3 * cubic), linear)
  return gatedCurvature(x, u, slope, ops.scale(x, 6 * cubic))
end)

-- ---- Calls ----

---A tensor of one element is like a number, in that it takes the class of the other operand.
---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor a
---@return torch.Tensor b
local function withOneClass(a, b)
  if isNumber(a) and not isNumber(b) or a:nElement() == 1 and b:nElement() > 1 then
    return ops.convert(a, b), b
  elseif isNumber(a) and tape.hasGradient(b) and not tape.hasGradient(a) then
    return ops.convert(a, b), b
  end
  return a, b:nElement() == 1 and ops.convert(b, a) or b
end

---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor a
---@return torch.Tensor b of one class and shape
function ops.conform(a, b)
  if classOf(a) ~= classOf(b) then
    a, b = withOneClass(a, b)
  end
  local wideA, wideB = broadcast(a, b)
  local running = tape.running
  if wideA and not (running and running.pairsByCount) then
    return wideA, wideB
  end
  -- Layers, and tensors that the trace has not touched, may still pair elements by count.
  local traced = not running or tape.isTraced(a) or tape.isTraced(b)
  if a:nElement() == b:nElement() and (not traced or running and running.pairsByCount) then
    return a, b
  elseif not wideA then
    errors.raise("%s and %s do not broadcast", errors.describe(a), errors.describe(b))
  end
  return wideA, wideB
end

---Runs a rule of one tensor, and numbers.
---@param rule gt.grad.Rule
---@param out? torch.Tensor
---@param x torch.Tensor
---@param ... number
---@return torch.Tensor
local function unary(rule, out, x, ...)
  local result = apply(rule, out, x, ...)
  return not out and isNumber(x) and ops.asNumber(result) or result
end

---Runs a rule of two tensors, which broadcast, and numbers.
---@param rule gt.grad.Rule
---@param out? torch.Tensor
---@param a torch.Tensor
---@param b torch.Tensor
---@param ... number
---@return torch.Tensor
local function binary(rule, out, a, b, ...)
  local left, right = ops.conform(a, b)
  if out == a and left ~= a then -- in place, so the shape and the class must stay
    if left:nElement() ~= a:nElement() then
      errors.raise("%s does not broadcast into %s", errors.describe(b), errors.describe(a))
    end
    left, right = a, ops.convert(ops.reshape(right, a), a)
  end
  local result = apply(rule, out, left, right, ...)
  return not out and isNumber(a) and isNumber(b) and ops.asNumber(result) or result
end
ops.unary, ops.binary = unary, binary

---@param withNumber gt.grad.Rule
---@param withTensor gt.grad.Rule
---@return fun(out: torch.Tensor?, x: torch.Tensor, other: any): torch.Tensor
local function either(withNumber, withTensor)
  return function(out, x, other)
    if isTensor(other) then
      return binary(withTensor, out, x, other)
    end
    return unary(withNumber, out, x, tonumber(other))
  end
end

local UNARY = [[ neg abs sign floor ceil round trunc frac cinv sqrt rsqrt exp log log1p sin cos tan
  asin acos atan sinh cosh tanh sigmoid ]]
for name in UNARY:gmatch("%w+") do
  local rule = rules[name]
  calls[name] = function(out, x)
    return unary(rule, out, x)
  end
end

-- A call with a number is that of its twin when the number is a tensor of one element.
for name, twin in
  ("fmod cfmod, remainder cremainder, lshift clshift, rshift crshift,"):gmatch("(%a+) (%a+),")
do
  calls[name] = either(rules[name], rules[twin])
  calls[twin] = calls[name]
end
for name in ("bitand bitor bitxor"):gmatch("%a+") do
  calls[name] = either(rules[name], rules["c" .. name])
  calls["c" .. name] = calls[name]
end
for name in ("eq ne lt le gt ge atan2"):gmatch("%w+") do
  calls[name] = either(rules[name], rules[name])
end
calls.mul, calls.div = either(rules.scale, rules.cmul), either(rules.divide, rules.cdiv)
calls.cmul, calls.cdiv, calls.mod, calls.cmod = calls.mul, calls.div, calls.fmod, calls.fmod
calls.cmax, calls.cmin = either(rules.atLeast, rules.cmax), either(rules.atMost, rules.cmin)
calls.cpow = either(rules.pow, rules.cpow)

function calls.pow(out, base, exponent)
  if isTensor(base) then
    return calls.cpow(out, base, exponent)
  end
  return unary(rules.powerOf, out, exponent, tonumber(base))
end

---x + k, x + y or x + k y, where k may be a tensor too.
---@param sign 1|-1
---@return function
local function adding(sign)
  local rule = sign > 0 and rules.add or rules.sub
  return function(out, x, k, y)
    if y and isTensor(k) then
      return binary(rule, out, x, binary(rules.cmul, nil, y, k))
    elseif y then
      return binary(rules.addScaled, out, x, y, sign * k)
    elseif isTensor(k) then
      return binary(rule, out, x, k)
    end
    return unary(rules.shift, out, x, sign * k)
  end
end
calls.add, calls.csub = adding(1), adding(-1)

function calls.addcmul(out, x, k, y, z)
  return calls.add(out, x, k, calls.mul(nil, y, z))
end

function calls.addcdiv(out, x, k, y, z)
  return calls.add(out, x, k, calls.div(nil, y, z))
end

function calls.lerp(out, x, y, k)
  return calls.add(out, x, k, calls.csub(nil, y, x))
end

function calls.clamp(out, x, low, high)
  if isTensor(low) or isTensor(high) then
    return calls.cmin(out, calls.cmax(nil, x, low), high)
  end
  return unary(rules.clamp, out, x, tonumber(low), tonumber(high))
end

---target:copy(source), which pairs elements by count if it can, and otherwise broadcasts.
calls[":copy"] = function(target, source)
  if source:nElement() ~= target:nElement() then
    source = ops.expand(source, target)
  end
  if target:dim() == 0 then
    return target
  end
  return apply(record.COPY, target, ops.convert(ops.reshape(source, target), target))
end
calls[":copyAsync"] = calls[":copy"]

function calls.fill(target, value)
  if isTensor(value) then
    return calls[":copy"](target, ops.reshape(value, 1))
  end
  return apply(rules.fill, target, target, tonumber(value))
end

function calls.zero(target)
  return calls.fill(target, 0)
end

for name, rule in pairs({
  relu = "relu",
  threshold = "threshold",
  elu = "elu",
  softplus = "softplus",
  silu = "silu",
  gelu = "gelu",
  gelu_tanh = "geluTanh",
}) do
  calls["nn." .. name] = function(...)
    return unary(rules[rule], ...)
  end
end

calls["nn.leaky_relu"] = function(...)
  return binary(rules.leaky, ...)
end

calls["nn.scaled_product"] = function(...)
  return binary(rules.scaledProduct, ...)
end

calls["nn.prelu"] = function(out, a, x, slopes)
  return apply(rules.where, out, a, ops.cmul(a, slopes), ops.relu(x))
end

-- These take a tensor of one element wherever they take a number, and broadcast constants too.
ops.elementwise = {}
for name in pairs(calls) do
  ops.elementwise[name] = not name:find("^nn%.") or nil
end
