-- Cases for the distributions: their range and moments, and that a seed repeats them.

local plain = require("spec.cases.plain")

local list = {}

local SIZE = { 41, 61 }

-- row.statistic maps a draw to a number whose mean and variance are known.
local function check(c, row, size)
  local function sample()
    local t = c:result(size)
    return t[row.call[1]](t, table.unpack(row.call, 2))
  end
  local seed = c.draw(1, 1 << 30)
  torch.manualSeed(seed)
  local values, later = c:read(sample()), c:read(sample())
  torch.manualSeed(seed)
  c:expect(values, sample(), 0)

  local function centred(x)
    return (row.statistic and row.statistic(x) or x) - row.mean
  end
  local count, sums = #values, { 0, 0, 0, 0 }
  for i, x in ipairs(values) do
    if not (x >= (row.low or -math.huge) and x <= (row.high or math.huge)) then
      c:fail("drew %s", x)
    end
    local partners = { 1, centred(x), centred(values[i % count + 1]), centred(later[i]) }
    for j, partner in ipairs(partners) do
      sums[j] = sums[j] + centred(x) * partner
    end
  end
  -- Five standard errors; for the variance, of a distribution with a kurtosis of up to 10.
  local allowed = 5 / math.sqrt(count)
  c:expect(0, sums[1] / count / math.sqrt(row.variance), allowed)
  c:expect(1, sums[2] / count / row.variance, 3 * allowed)
  c:expect(0, sums[3] / count / row.variance, allowed) -- neighbours are unrelated
  c:expect(0, sums[4] / count / row.variance, allowed) -- and so are calls
end

local function cauchyRank(x)
  return math.atan((x - 1) / 2) / math.pi
end

-- stylua: ignore
for _, row in ipairs({
  { "UNIFORM", call = { "uniform", -1, 3 }, mean = 1, variance = 16 / 12, low = -1, high = 3 },
  { "NORMAL", call = { "normal", 1, 2 }, mean = 1, variance = 4, large = true },
  { "LOG_NORMAL", call = { "logNormal", -1, 0.5 }, statistic = math.log,
    mean = -1, variance = 0.25, low = 0 },
  { "EXPONENTIAL", call = { "exponential", 2 }, mean = 0.5, variance = 0.25, low = 0 },
  { "CAUCHY", call = { "cauchy", 1, 2 }, statistic = cauchyRank, mean = 0, variance = 1 / 12 },
  { "GEOMETRIC", "all", call = { "geometric", 0.6 }, mean = 2.5, variance = 3.75, low = 1 },
  { "BERNOULLI", "all", call = { "bernoulli", 0.3 }, mean = 0.3, variance = 0.21, low = 0, high = 1,
    large = true },
  { "INTEGER", "all", call = { "random", 3, 8 }, mean = 5.5, variance = 35 / 12, low = 3, high = 8 },
}) do
  list[#list + 1] = { name = row.call[1], types = row[2], rows = { row[1] }, run = function(c)
    check(c, row, c.first and SIZE or { 15, 21 })
  end }
  if row.large then
    list[#list + 1] = { name = "many of " .. row.call[1], large = true, run = function(c)
      check(c, row, { 317, 331 })
    end }
  end
end

list[#list + 1] = {
  name = "certain and impossible events",
  types = "all",
  run = function(c)
    c:expect(plain.new({ 15, 21 }, 1), c:result({ 15, 21 }):bernoulli(1), 0)
    c:expect(plain.new({ 15, 21 }, 0), c:result({ 15, 21 }):bernoulli(0), 0)
    c:expect(plain.new({}), c:empty():bernoulli())
  end,
}

list[#list + 1] = {
  name = "randperm",
  types = "all",
  run = function(c)
    torch.manualSeed(1)
    local shuffled = c:read(torch.randperm(c:result({ 100 }), 100))
    local fixed = plain.sum(shuffled, function(x, i)
      return x == i and 1 or 0
    end)
    c:expect(0, fixed, 6)
    table.sort(shuffled)
    for i = 1, 100 do
      c:expect(i, shuffled[i], 0)
    end
  end,
}

return list
