-- Cases for the rows of kernels/pointwise.def, and for the functions that build a tensor.

local core = require("gtrun.core")
local plain = require("spec.cases.plain")

local list = {}

local T = "tensor"
local ANY = { special = true, wide = true }
local TIES = { -3, 3, step = 0.5, special = true }
local HALVES = { -9, 9, step = 0.25, special = true, wide = true }
local DIVISORS = { -9, 9, step = 0.25, nonzero = true, wide = true }
local POWERS = { 0, 3, special = true }
local UNIT = { -1.2, 1.2, special = true }
local SHIFTS = { 0, 7, step = 1 }

local function isWhole(x)
  return math.type(x) == "integer"
end

local function trunc(x)
  return x < 0 and -(-x // 1) or x // 1
end

local function divide(a, b)
  return isWhole(a) and (a - math.fmod(a, b)) // b or a / b
end

local function remainder(a, b)
  return isWhole(a) and a % b or a - b * (a / b // 1)
end

local function power(a, b)
  if not isWhole(a) then
    return a ^ b
  end
  local product = 1
  for _ = 1, b do
    product = product * a
  end
  return product
end

local function shift(a, by)
  return not isWhole(a) and a * 2 ^ by or by >= 0 and a << by or a // (1 << -by)
end

-- The forms of a call take turns: into a given result, in place, and into a new result.
local function call(c, row, size, arguments)
  local layer = row.call:match("^nn%.(.*)")
  local f, form = layer and core.nn[layer] or torch[row.call], c.turn % 3
  if form == 1 and torch.isTensor(arguments[1]) then
    local first = arguments[1]
    return (layer or row.compares) and f(first, table.unpack(arguments))
      or first[row.call](table.unpack(arguments))
  elseif form == 2 then
    return f(table.unpack(arguments))
  end
  return f(c:result(size, { kind = row.compares and "Byte" }), table.unpack(arguments))
end

local function check(c, row, size)
  local arguments, arrays = {}, {}
  for i, argument in ipairs(row.arguments) do
    if argument == T then
      arguments[i], arrays[i] = c:input(size, row.domains[i] or row.domains[1] or ANY)
    else
      arguments[i] = argument
    end
  end
  local operands = {}
  local expected = plain.new(size, function(n)
    for i, argument in ipairs(row.arguments) do
      operands[i] = arrays[i] and arrays[i][n]
        or plain.stored(c.target.floating and "Double" or "Long", argument)
    end
    local value = row.reference(table.unpack(operands))
    return value == true and 1 or value or 0
  end)
  c:expect(expected, call(c, row, size, arguments), nil, true)
end

-- Declares a row: its ID, the function, its arguments, the reference, then a domain for each
-- argument, of which the first is the default.
local function declarer(types, compares)
  return function(id, name, arguments, reference, ...)
    local row = { call = name, arguments = arguments, reference = reference, domains = { ... } }
    row.compares = compares
    list[#list + 1] = {
      name = ("%s (%s)"):format(name, id),
      types = types,
      rows = { id },
      run = function(c)
        check(c, row, c.first and { 7, 11, 29 } or { 3, 2, 7 })
        if c.first then
          check(c, row, {})
        end
      end,
    }
    return row
  end
end

local any, real, whole = declarer("all"), declarer("floating"), declarer("integer")
local comparison = declarer("all", true)

local function alsoLarge(row, types)
  list[#list + 1] = {
    name = row.call .. " of many elements",
    types = types,
    large = true,
    run = function(c)
      check(c, row, { 31, 41, 83 })
    end,
  }
end

-- stylua: ignore start
any("ADD_SCALAR", "add", { T, 2.5 }, function(a, k) return a + k end)
alsoLarge(any("ADD", "add", { T, T }, function(a, b) return a + b end), "all")
any("ADD_SCALED", "add", { T, -3, T }, function(a, k, b) return a + k * b end)
any("SUB_SCALAR", "csub", { T, 2.5 }, function(a, k) return a - k end)
any("SUB", "csub", { T, T }, function(a, b) return a - b end)
any("SUB_SCALED", "csub", { T, 3, T }, function(a, k, b) return a - k * b end)
any("MUL_SCALAR", "mul", { T, -3.25 }, function(a, k) return a * k end)
any("MUL", "cmul", { T, T }, function(a, b) return a * b end)
any("ADD_PRODUCT", "addcmul", { T, 2, T, T }, function(a, k, b, c) return a + k * b * c end)
any("DIV_SCALAR", "div", { T, 3 }, divide)
any("DIV", "cdiv", { T, T }, divide, ANY, DIVISORS)
any("ADD_QUOTIENT", "addcdiv", { T, 2, T, T }, function(a, k, b, c) return a + divide(k * b, c) end,
  { nonzero = true })
any("FMOD_SCALAR", "fmod", { T, 2.5 }, math.fmod, HALVES)
any("FMOD", "cfmod", { T, T }, math.fmod, HALVES, DIVISORS)
any("REMAINDER_SCALAR", "remainder", { T, 2.5 }, remainder, HALVES)
any("REMAINDER", "cremainder", { T, T }, remainder, HALVES, DIVISORS)
any("POW_SCALAR", "pow", { T, 3 }, power)
real("POW_SCALAR", "pow", { T, 2 }, power)
real("POW_SCALAR", "pow", { T, -0.5 }, power, POWERS)
any("POW_OF", "pow", { 3, T }, power, POWERS)
any("POW", "cpow", { T, T }, power, POWERS)
any("NEG", "neg", { T }, function(a) return -a end)
any("ABS", "abs", { T }, math.abs)
any("SIGN", "sign", { T }, function(a) return a > 0 and 1 or a < 0 and -1 or 0 end)
any("CLAMP", "clamp", { T, -1, 1.5 },
  function(a, low, high) return a ~= a and a or math.min(math.max(a, low), high) end)
any("MAX", "cmax", { T, T }, function(a, b) return (a ~= a or b ~= b) and 0 / 0 or math.max(a, b) end)
any("MAX_SCALAR", "cmax", { T, 1 }, function(a, k) return a ~= a and a or math.max(a, k) end)
any("MIN", "cmin", { T, T }, function(a, b) return (a ~= a or b ~= b) and 0 / 0 or math.min(a, b) end)
any("MIN_SCALAR", "cmin", { T, 1 }, function(a, k) return a ~= a and a or math.min(a, k) end)

for _, row in ipairs({
  { "eq", function(a, b) return a == b end },
  { "ne", function(a, b) return a ~= b end },
  { "lt", function(a, b) return a < b end },
  { "le", function(a, b) return a <= b end },
  { "gt", function(a, b) return a > b end },
  { "ge", function(a, b) return a >= b end },
}) do
  comparison(row[1]:upper(), row[1], { T, T }, row[2], TIES)
  comparison(row[1]:upper() .. "_SCALAR", row[1], { T, 1 }, row[2], TIES)
end

whole("AND_SCALAR", "bitand", { T, 0x56 }, function(a, k) return a & k end)
whole("OR_SCALAR", "bitor", { T, 0x56 }, function(a, k) return a | k end)
whole("XOR_SCALAR", "bitxor", { T, 0x56 }, function(a, k) return a ~ k end)
whole("AND", "cbitand", { T, T }, function(a, b) return a & b end)
whole("OR", "cbitor", { T, T }, function(a, b) return a | b end)
whole("XOR", "cbitxor", { T, T }, function(a, b) return a ~ b end)
any("LSHIFT_SCALAR", "lshift", { T, 3 }, shift)
any("RSHIFT_SCALAR", "rshift", { T, 2 }, function(a, k) return shift(a, -k) end)
any("LSHIFT", "clshift", { T, T }, shift, ANY, SHIFTS)
any("RSHIFT", "crshift", { T, T }, function(a, b) return shift(a, -b) end, ANY, SHIFTS)

any("FLOOR", "floor", { T }, function(a) return a // 1 end, HALVES)
any("CEIL", "ceil", { T }, function(a) return -(-a // 1) end, HALVES)
any("ROUND", "round", { T },
  function(a) return isWhole(a) and a or trunc(a + (a < 0 and -0.5 or 0.5)) end, HALVES)
any("TRUNC", "trunc", { T }, trunc, HALVES)
real("FRAC", "frac", { T }, function(a) return a - trunc(a) end)
real("RECIPROCAL", "cinv", { T }, function(a) return 1 / a end)
real("SQRT", "sqrt", { T }, math.sqrt)
real("RSQRT", "rsqrt", { T }, function(a) return 1 / math.sqrt(a) end)
alsoLarge(real("EXP", "exp", { T }, math.exp, { -20, 10, special = true }))
real("LOG", "log", { T }, math.log, { -1, 30, special = true })
real("LOG1P", "log1p", { T }, function(a) return math.log(1 + a) end)
real("SIN", "sin", { T }, math.sin, { -50, 50, special = true })
real("COS", "cos", { T }, math.cos, { -50, 50, special = true })
real("TAN", "tan", { T }, math.tan)
real("ASIN", "asin", { T }, math.asin, UNIT)
real("ACOS", "acos", { T }, math.acos, UNIT)
real("ATAN", "atan", { T }, math.atan)
real("ATAN2", "atan2", { T, T }, math.atan)
real("SINH", "sinh", { T }, function(a) return (math.exp(a) - math.exp(-a)) / 2 end)
real("COSH", "cosh", { T }, function(a) return (math.exp(a) + math.exp(-a)) / 2 end)
real("TANH", "tanh", { T }, function(a) return 1 - 2 / (math.exp(2 * a) + 1) end)
real("SIGMOID", "sigmoid", { T }, function(a) return 1 / (1 + math.exp(-a)) end,
  { -12, 12, special = true })
real("LERP", "lerp", { T, T, 0.3 }, function(a, b, k) return a + k * (b - a) end)

real("RELU", "nn.relu", { T }, function(x) return x ~= x and x or math.max(x, 0) end)
real("THRESHOLD", "nn.threshold", { T, 0.5, -7 },
  function(x, limit, value) return x <= limit and value or x end, TIES)
real("THRESHOLD_GRAD", "nn.threshold_grad", { T, T, 0.5 },
  function(dy, x, limit) return x <= limit and 0 or dy end, TIES)
real("LEAKY_RELU", "nn.leaky_relu", { T, T, 0.25 },
  function(a, x, slope) return x > 0 and a or slope * a end, TIES)
real("TANH_GRAD", "nn.tanh_grad", { T, T }, function(dy, y) return dy * (1 - y ^ 2) end)
real("SIGMOID_GRAD", "nn.sigmoid_grad", { T, T }, function(dy, y) return dy * (1 - y) * y end)
real("CLAMP_GRAD", "nn.clamp_grad", { T, T, -1, 1 },
  function(dy, x, low, high) return (x <= low or x >= high) and 0 or dy end, TIES)
real("ELU", "nn.elu", { T, 0.5 }, function(x, k) return x <= 0 and k * (math.exp(x) - 1) or x end)
real("ELU_GRAD", "nn.elu_grad", { T, T, 0.5 },
  function(dy, y, k) return y <= 0 and dy * (y + k) or dy end, TIES)
real("SOFTPLUS", "nn.softplus", { T, 2, 20 },
  function(x, k) return math.log(1 + math.exp(k * x)) / k end, { -4, 4 })
real("SOFTPLUS_GRAD", "nn.softplus_grad", { T, T, 2 },
  function(dy, x, k) return dy / (1 + math.exp(-k * x)) end)
real("SOFTSIGN", "nn.softsign", { T }, function(x) return x / (1 + math.abs(x)) end)
real("SOFTSIGN_GRAD", "nn.softsign_grad", { T, T },
  function(dy, x) return dy / (1 + math.abs(x)) ^ 2 end)
real("SHRINK", "nn.shrink", { T, 0.5, 0.25 },
  function(x, limit, by) return math.abs(x) <= limit and 0 or x + (x > 0 and -by or by) end, TIES)
real("SHRINK_GRAD", "nn.shrink_grad", { T, T, 0.5 },
  function(dy, x, limit) return math.abs(x) <= limit and 0 or dy end, TIES)
real("ABS_GRAD", "nn.abs_grad", { T, T }, function(dy, x) return x < 0 and -dy or dy end, TIES)
real("POWER_GRAD", "nn.power_grad", { T, T, 2.5 },
  function(dy, x, p) return dy * p * x ^ (p - 1) end, { 0.5, 3 })
real("PRELU", "nn.prelu", { T, T, T }, function(a, x, slope) return x > 0 and a or a * slope end)
real("GUARDED_QUOTIENT", "nn.guarded_quotient", { T, T, 0.5 },
  function(a, b, k) return b == 0 and 0 or k * a / b end, TIES)
real("P_NORM_GRAD", "nn.p_norm_grad", { T, T, T, 3 },
  function(dy, x, norm, p) return dy * (x / norm) ^ (p - 1) end, { 0.5, 3 })
real("SCALED_DIFFERENCE", "nn.scaled_difference", { T, T, 0.3 },
  function(a, b, k) return k * (a - b) end)
real("WHERE", "nn.where", { T, T, T }, function(a, b, c) return c ~= 0 and a or b end)
real("SCALED_PRODUCT", "nn.scaled_product", { T, T, 0.3 }, function(a, b, k) return k * a * b end)
local function logistic(x) return 1 / (1 + math.exp(-x)) end
local function normalBelow(x) -- by its power series
  local term, sum = x, x
  for n = 3, 301, 2 do
    term = term * x * x / n
    sum = sum + term
  end
  return 0.5 + sum * math.exp(-x * x / 2) / math.sqrt(2 * math.pi)
end
for _, row in ipairs({
  { "silu", function(x) return x * logistic(x) end },
  { "gelu", function(x) return x * normalBelow(x) end },
  { "gelu_tanh", function(x) return x * logistic(math.sqrt(8 / math.pi) * (x + 0.044715 * x ^ 3)) end },
}) do
  local name, curve = row[1], row[2]
  local function rise(x, h) return curve(x + h) - curve(x - h) end
  real(name:upper(), "nn." .. name, { T }, curve, { -5, 5 })
  real(name:upper() .. "_GRAD", "nn." .. name .. "_grad", { T, T },
    function(dy, x) return dy * (8 * rise(x, 1e-3) - rise(x, 2e-3)) / 12e-3 end, { -5, 5 })
end
-- stylua: ignore end

local function case(name, types, rows, run)
  list[#list + 1] = { name = name, types = types, rows = rows, run = run }
end

case("fill and zero", "all", { "FILL" }, function(c)
  local size = c.first and { 7, 11, 29 } or { 5, 3 }
  c:expect(plain.new(size, 3.5), c:result(size):fill(3.5), 0)
  c:expect(plain.new(size, 0), c:result(size):zero(), 0)
  c:expect(plain.new({}), c:empty():fill(1):zero())
end)

case("zeros and ones", "all", {}, function(c)
  c:expect(plain.new({ 5, 3 }, 0), torch.zeros(c:result({ 5, 3 }), 5, 3), 0)
  c:expect(plain.new({ 5, 3 }, 1), c:empty():ones(torch.LongStorage({ 5, 3 })), 0)
end)

case("maskedFill", "all", { "WHERE_SCALAR" }, function(c)
  local size = c.first and { 47, 51 } or { 5, 3 }
  local t, values = c:input(size, ANY)
  local mask, bits = c:input(size, { 0, 1, kind = "Byte" })
  local expected = plain.new(size, function(i)
    return bits[i] == 1 and 5 or values[i]
  end)
  c:expect(expected, t:maskedFill(mask, 5), 0)
end)

case("range", "all", { "RAMP" }, function(c)
  local expected = plain.new({ 5, 7 }, function(i)
    return 110 - 3 * i
  end)
  c:expect(expected, torch.range(c:result({ 5, 7 }), 107, 4, -3), 0)
  c:expect({ 1, 2, 3, size = { 3 } }, c:empty():range(1, 3), 0)
end)

case("linspace and logspace", "floating", {}, function(c)
  local even = plain.new({ 9 }, function(i)
    return -1 + (i - 1) / 4
  end)
  local powers = plain.new({ 9 }, function(i)
    return 10 ^ even[i]
  end)
  c:expect(even, torch.linspace(c:result({ 9 }), -1, 1, 9))
  c:expect(powers, torch.logspace(c:result({ 9 }), -1, 1, 9))
end)

case("operands of different shapes", "all", {}, function(c)
  local a, first = c:input({ 6, 10 })
  local b, second = c:input({ 4, 3, 5 })
  local expected = plain.new({ 6, 10 }, function(i)
    return first[i] + second[i]
  end)
  c:expect(expected, a:add(b))
end)

case("an expanded row and an expanded column", "floating", {}, function(c)
  local a, values = c:input({ 37, 24 })
  local row, across = c:input({ 1, 24 })
  local column, down = c:input({ 37, 1 })
  local expected = plain.new({ 37, 24 }, function(i)
    return values[i] + across[(i - 1) % 24 + 1] * down[(i - 1) // 24 + 1]
  end)
  c:expect(expected, a:addcmul(row:expandAs(a), column:expandAs(a)))
end)

return list
