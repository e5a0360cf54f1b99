-- Cases for the rows of kernels/reductions.def: to a number, and along each dimension.

local assert = require("luassert")
local core = require("gtrun.core")
local plain = require("spec.cases.plain")

local list = {}

local function product(values)
  local total = 1
  for _, value in ipairs(values) do
    total = total * value
  end
  return total
end

local function mean(values)
  return plain.sum(values) / #values
end

local function variance(values, biased)
  local centre = mean(values)
  return plain.sum(values, function(x)
    return (x - centre) ^ 2
  end) / (biased and #values or #values - 1)
end

local function deviation(values, biased)
  return math.sqrt(variance(values, biased))
end

-- The first largest (sign 1) or smallest (sign -1) value and its index. NaN wins.
local function extreme(values, sign)
  local best = 1
  for i, value in ipairs(values) do
    if value ~= value then
      return value, i
    end
    best = (sign > 0 and value > values[best] or sign < 0 and value < values[best]) and i or best
  end
  return values[best], best
end

local function norm(values, p)
  if p == math.huge then
    return math.max(extreme(values, 1), -extreme(values, -1))
  end
  local sum = plain.sum(values, function(x)
    return x == 0 and 0 or math.abs(x) ^ p
  end)
  return p == 0 and sum or sum ^ (1 / p)
end

-- Whole sums are held in at least float, whatever the type.
local function toNumber(c)
  return math.min(c.target.tolerance, 2e-5)
end

local function sizeFor(c)
  return c.first and { 5, 67, 9 } or { 3, 4, 5 }
end

local function checkAlong(c, size, name, reference, domain, extra)
  local t, values = c:input(size, domain)
  for dim = 1, #size do
    local expected = plain.along(values, dim, function(line)
      return reference(line, extra)
    end)
    local out = c:result(expected.size)
    if name == "norm" then
      torch.norm(out, t, extra, dim)
    else
      torch[name](out, t, dim, extra)
    end
    c:expect(expected, out)
  end
end

-- `extra` is norm's p, or the flag of var and std.
local function declare(row, name, types, reference, domain, extra)
  local label = extra and ("%s(%s)"):format(name, extra) or name
  list[#list + 1] = {
    name = label,
    types = types,
    rows = { row },
    run = function(c)
      local t, values = c:input(name == "prod" and { 3, 7 } or sizeFor(c), domain)
      local scale = c.target.floating and name == "sum" and math.sqrt(#values) or 1
      c:expect(reference(values, extra), t[name](t, extra), toNumber(c) * scale)
    end,
  }
  list[#list + 1] = {
    name = label .. " along each dimension",
    types = types,
    run = function(c)
      checkAlong(c, sizeFor(c), name, reference, domain, extra)
    end,
  }
end

declare("SUM", "sum", "all", plain.sum, { wide = true })
declare("PRODUCT", "prod", "floating", product, { 0.7, 1.3 })
declare("PRODUCT", "prod", "integer", product, { -3, 3, nonzero = true })
declare("SUM", "mean", "floating", mean)
declare("SQUARES_AROUND", "var", "floating", variance, { 20, 24 })
declare("SQUARES_AROUND", "std", "floating", deviation, nil, true)
declare("COUNT_OTHER", "norm", "floating", norm, { step = 1 }, 0)
declare("ABS_SUM", "norm", "floating", norm, nil, 1)
declare("SQUARES_AROUND", "norm", "floating", norm, nil, 2)
declare("POWER_SUM", "norm", "floating", norm, nil, 3.5)
declare("ABS_MAX", "norm", "floating", norm, nil, math.huge)

local function case(name, types, rows, run, large)
  list[#list + 1] = { name = name, types = types, rows = rows, run = run, large = large }
end

local function checkExtremes(c, size, name, domain)
  local sign = name == "max" and 1 or -1
  local t, values = c:input(size, domain)
  c:expect((extreme(values, sign)), t[name](t), 0)
  for dim = 1, #size do
    local best, places = plain.along(values, dim, plain.sum), plain.along(values, dim, plain.sum)
    plain.lines(values, dim, function(line, i)
      best[i], places[i] = extreme(line, sign)
    end)
    local out, indices = c:result(best.size), c:result(best.size, { kind = "Long" })
    torch[name](out, indices, t, dim)
    c:expect(best, out, 0)
    c:expect(places, indices, 0)
  end
end

for _, name in ipairs({ "max", "min" }) do
  case(name .. " with the first index of a tie", "all", { name:upper() }, function(c)
    local domain = name == "max" and { -20, 3 } or { 3, 20 }
    domain.step = 1
    checkExtremes(c, sizeFor(c), name, domain)
  end)
  case(name .. " with NaN, infinities and 64 bits", "all", {}, function(c)
    checkExtremes(c, { 3, 40, 5 }, name, { special = true, wide = true })
  end)
  case(name .. " of long lines", "all", {}, function(c)
    checkExtremes(c, name == "max" and { 3, 35003 } or { 35003, 3 }, name, { -120, 120 })
  end, true)
  case(name .. " of long columns, several at a time", "floating", {}, function(c)
    local domain = { -500, 500, step = 2, special = name == "min" }
    checkExtremes(c, name == "max" and { 2, 4099, 40 } or { 3, 347, 264 }, name, domain)
  end, true)
end

for _, size in ipairs({ { 100003 }, { 2, 50021 }, { 50021, 2 }, { 311, 331 } }) do
  case("sum of " .. table.concat(size, "x"), "all", {}, function(c)
    local domain = { 0, 1 }
    checkAlong(c, size, "sum", plain.sum, domain)
    local t, values = c:input({ plain.count(size) }, domain)
    c:expect(plain.sum(values), t:sum(), toNumber(c))
  end, true)
end

case("sums along a dimension of size 1", "all", {}, function(c)
  checkAlong(c, { 1, 9, 1 }, "sum", plain.sum)
end)

case("dot", "all", { "DOT" }, function(c)
  local a, first = c:input(sizeFor(c), { 0, 9 })
  local b, second = c:input(sizeFor(c), { -2, 9 })
  local expected = plain.sum(first, function(x, i)
    return x * second[i]
  end)
  c:expect(expected, a:dot(b), toNumber(c))
end)

case("dist", "floating", { "SQUARED_DISTANCE" }, function(c)
  local a, first = c:input(sizeFor(c))
  local b, second = c:input(sizeFor(c))
  local difference = plain.new(first.size, function(i)
    return first[i] - second[i]
  end)
  c:expect(norm(difference, 2), a:dist(b), toNumber(c))
  c:expect(norm(difference, 1), a:dist(b, 1), toNumber(c))
  c:expect(norm(difference, 2) ^ 2, core.nn.squared_distance(a, b), toNumber(c))
end)

case("all, any and equal", "all", { "COUNT_OTHER", "COUNT_DIFFERENT" }, function(c)
  local function answers(usual, odd)
    local values = plain.new(sizeFor(c), usual)
    local uniform = c:tensor(values)
    values[c.draw(1, #values)] = odd
    local t = c:tensor(values)
    return { all = t:all(), any = t:any(), equal = t:equal(uniform) }
  end
  assert.same({ all = true, any = true, equal = true }, answers(2, 2))
  assert.same({ all = false, any = true, equal = false }, answers(2, 0))
  assert.same({ all = false, any = true, equal = false }, answers(0, 2))
  assert.same({ all = false, any = false, equal = true }, answers(0, 0))
end)

case("the count of numbers that are not finite", "floating", { "COUNT_NOT_FINITE" }, function(c)
  local t, values = c:input(sizeFor(c), { special = true })
  local expected = plain.sum(values, function(x)
    return math.abs(x) < math.huge and 0 or 1
  end)
  c:expect(expected, core.nn.count_not_finite(t), 0)
end)

case("reductions of nothing", "all", {}, function(c)
  local empty = c:empty()
  c:expect(0, empty:sum(), 0)
  c:expect(1, empty:prod(), 0)
  c:expect(0, empty:dot(empty), 0)
  c:expectError("empty", empty.max, empty)
  c:expectError("empty", empty.sum, empty, 1)
end)

return list
