-- Cases for diagonals and triangles, cross, renorm, histograms, convolution and weighted draws.

local plain = require("spec.cases.plain")

local list = {}

local function declare(name, types, run)
  list[#list + 1] = { name = name, types = types, run = run }
end

local function matrix(rows, columns, element)
  return plain.new({ rows, columns }, function(i)
    return element((i - 1) // columns + 1, (i - 1) % columns + 1, i)
  end)
end

declare("eye, diag and trace", "all", function(c)
  local identity = matrix(3, 5, function(row, column)
    return row == column and 1 or 0
  end)
  c:expect(identity, torch.eye(c:result({ 3, 5 }), 3, 5), 0)
  local x, array = c:input({ 3, 5 })
  c:expect(array[1] + array[7] + array[13], x:trace())
  c:expect({ array[4], array[10], size = { 2 } }, x:diag(3), 0)
  c:expect({ array[6], array[12], size = { 2 } }, torch.diag(c:result({ 2 }), x, -1), 0)
  local vector, values = c:input({ 3 })
  local spread = matrix(5, 5, function(row, column)
    return row - column == 2 and values[column] or 0
  end)
  c:expect(spread, torch.diag(c:result({ 5, 5 }), vector, -2), 0)
end)

declare("tril and triu", "all", function(c)
  local x, array = c:input({ 4, 6 }, { special = true, wide = true })
  for name, side in pairs({ tril = -1, triu = 1 }) do
    for _, k in ipairs({ -9, -1, 0, 2 }) do
      local expected = matrix(4, 6, function(row, column, i)
        return (column - row - k) * side >= 0 and array[i] or 0
      end)
      c:expect(expected, torch[name](c:result({ 4, 6 }), x, k), 0)
    end
  end
end)

declare("cross", "all", function(c)
  local size, expected = { 2, 3, 3 }, { size = { 2, 3, 3 } }
  local x, a = c:input(size)
  local y, b = c:input(size)
  local dim = c.turn % 2 == 0 and 3 or nil
  plain.lines(a, dim or 2, function(_, _, first, step)
    for i = 0, 2 do
      local j, k = first + (i + 1) % 3 * step, first + (i + 2) % 3 * step
      expected[first + i * step] = a[j] * b[k] - a[k] * b[j]
    end
  end)
  c:expect(expected, torch.cross(c:result(size), x, y, dim))
end)

declare("renorm", "floating", function(c)
  local size, p = { 2, 5, 3 }, c.turn % 3 + 1
  local x, array = c:input(size)
  local sums, limit = { 0, 0, 0, 0, 0 }, 1.1 * 6 ^ (1 / p)
  for i, value in ipairs(array) do
    sums[(i - 1) // 3 % 5 + 1] = sums[(i - 1) // 3 % 5 + 1] + math.abs(value) ^ p
  end
  local expected = plain.new(size, function(i)
    local norm = sums[(i - 1) // 3 % 5 + 1] ^ (1 / p)
    return norm > limit and array[i] * limit / (norm + 1e-7) or array[i]
  end)
  c:expect(expected, x:renorm(p, 2, limit))
end)

declare("histc and bhistc", "floating", function(c)
  local x, array = c:input({ 3, 40 }, { -3, 3, step = 0.25, special = true })
  local all, each = plain.new({ 4 }, 0), plain.new({ 3, 4 }, 0)
  for i, value in ipairs(array) do
    if value >= -2 and value <= 2 then
      local bin = math.min(value // 1 + 3, 4)
      all[bin], each[(i - 1) // 40 * 4 + bin] = all[bin] + 1, each[(i - 1) // 40 * 4 + bin] + 1
    end
  end
  c:expect(all, torch.histc(c:result({ 4 }), x, 4, -2, 2), 0)
  c:expect(each, torch.bhistc(c:result({ 3, 4 }), x, 4, -2, 2), 0)
end)

local function subscripts(size, i)
  local at = {}
  for d = #size, 1, -1 do
    at[d], i = i % size[d], i // size[d]
  end
  return at
end

-- Adds the product of each element and each tap to the place that they meet in.
local function correlation(x, k, rank, flip, full)
  local extra, size = #k.size - rank, { k.size[1] }
  for back = 0, rank - 1 do
    size[#x.size - back] = x.size[#x.size - back]
      + (k.size[#k.size - back] - 1) * (full and 1 or -1)
  end
  local out = plain.new(size, 0)
  for i, value in ipairs(x) do
    local from = subscripts(x.size, i - 1)
    for j, weight in ipairs(k) do
      local tap = subscripts(k.size, j - 1)
      local place, inside = extra > 0 and tap[1] or 0, extra == 0 or tap[extra] == from[1]
      for back = rank - 1, 0, -1 do
        local last, shift = k.size[#tap - back] - 1, tap[#tap - back]
        local at = from[#from - back] - (flip and last - shift or shift) + (full and last or 0)
        inside = inside and at >= 0 and at < size[#size - back]
        place = place * size[#size - back] + at
      end
      if inside then
        out[place + 1] = out[place + 1] + value * weight
      end
    end
  end
  return out
end

for _, row in ipairs({ { "conv", 2 }, { "xcorr", 2 }, { "conv", 3 }, { "xcorr", 3 } }) do
  local name, rank = row[1] .. row[2], row[2]
  declare(name, "all", function(c)
    local extra, full = c.turn % 3, c.turn % 2 == 0
    local size, taps = { 3, 4, rank == 3 and 2 or nil }, { 2, 3, rank == 3 and 2 or nil }
    for i = 1, extra do
      table.insert(taps, 1, i + 1)
    end
    local x, values = c:input(extra > 0 and { 2, table.unpack(size) } or size)
    local kernel, weights = c:input(taps)
    local expected = correlation(values, weights, rank, row[1] == "conv", full)
    c:expect(expected, torch[name](c:result(expected.size), x, kernel, full and "F" or "V"))
  end)
end

local WEIGHTS = { 0, 1, 4, 0, 3, 2, 0, 0, 5, 1, size = { 2, 5 } }

-- Checks how often each class comes in a list of draws from a row of WEIGHTS.
local function checkShares(c, row, draws)
  for class = 1, 5 do
    local share = WEIGHTS[row * 5 - 5 + class] / 8
    local count = plain.sum(draws, function(drawn)
      return drawn == class and 1 or 0
    end)
    c:expect(share, count / #draws, share > 0 and 2.5 / math.sqrt(#draws) or 0)
  end
end

declare("multinomial with replacement", "floating", function(c)
  torch.manualSeed(c.turn)
  local drawn = c:read(c:tensor(WEIGHTS):multinomial(2000, true))
  plain.lines(drawn, 2, function(draws, row)
    checkShares(c, row, draws)
  end)
end)

declare("multinomial without replacement", "floating", function(c)
  torch.manualSeed(c.turn)
  local weights = matrix(900, 5, function(_, class)
    return WEIGHTS[class]
  end)
  local drawn, firsts = c:read(torch.multinomial(c:tensor(weights), 3)), {}
  plain.lines(drawn, 2, function(draws, row)
    firsts[row] = draws[1]
    c:expect(2 * 3 * 5, draws[1] * draws[2] * draws[3], 0)
  end)
  checkShares(c, 1, firsts)
end)

declare("multinomial of many classes", "floating", function(c)
  local weights = plain.new({ 3001 }, function(class)
    return class % 1000 == 1 and 1 or 0
  end)
  c:expect({ 1, 1001, 2001, 3001, size = { 4 } }, (c:tensor(weights):multinomial(4):sort()), 0)
end)

declare("multinomialAlias", "floating", function(c)
  torch.manualSeed(c.turn)
  local state = torch.multinomialAliasSetup(c:tensor(WEIGHTS)[2])
  checkShares(c, 2, c:read(torch.multinomialAlias(c:result({ 2000 }, { kind = "Long" }), state)))
end)

declare("bernoulli with a probability for each element", "all", function(c)
  torch.manualSeed(c.turn)
  local chances = matrix(3, 900, function(row)
    return ({ 0, 0.25, 1 })[row]
  end)
  local drawn = c:read(c:result(chances.size):bernoulli(c:tensor(chances, { kind = "Float" })))
  plain.lines(drawn, 2, function(draws, row)
    c:expect(chances[row * 900], plain.sum(draws) / 900, row == 2 and 0.07 or 0)
  end)
end)

return list
