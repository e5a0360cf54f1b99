-- Cases for the index family, gather, scatter and cat, along each dimension.

local plain = require("spec.cases.plain")

local list = {}

local ANY = { special = true, wide = true }

-- `count` indices up to `limit`; with `distinct`, no two alike.
local function draw(c, count, limit, distinct)
  local pool, picked = {}, { size = { count } }
  for i = 1, count do
    local at = c.draw(distinct and i or 1, limit)
    picked[i] = pool[at] or at
    pool[at] = distinct and (pool[i] or i) or nil
  end
  return picked
end

-- Indices for a tensor of `size` with `count` entries along dim: one vector for all lines, or with
-- `each` one for every line. Also gives, for each entry, the place in the tensor that it names.
local function indices(c, size, dim, count, each, distinct)
  local shape, vector = plain.resized(size, dim, count), draw(c, count, size[dim], distinct)
  local full, places = { size = shape }, { size = shape }
  for line = 1, plain.count(shape) // count do
    local first, step = plain.line(shape, dim, line)
    local start = plain.line(size, dim, line)
    vector = each and draw(c, count, size[dim], distinct) or vector
    for i, index in ipairs(vector) do
      full[first + (i - 1) * step] = index
      places[first + (i - 1) * step] = start + (index - 1) * step
    end
  end
  -- A Cuda op also takes its indices from the host.
  local options = { kind = "Long", cuda = c.target.cuda and c.turn % 2 == 0 }
  return c:tensor(each and full or vector, options), places
end

local function declare(name, check, large)
  list[#list + 1] = {
    name = name,
    types = "all",
    run = function(c)
      for dim = 1, 3 do
        check(c, c.first and { 9, 13, 11 } or { 4, 3, 5 }, dim)
      end
    end,
  }
  if large then
    list[#list + 1] = {
      name = name .. " of many rows",
      types = "all",
      large = true,
      run = function(c)
        check(c, { 1601, 65 }, 1)
        check(c, { 301, 24 }, 1) -- a GPU moves these rows 16 bytes at a time, and the next in pairs
        check(c, { 301, 6 }, 1)
      end,
    }
  end
end

for _, name in ipairs({ "index", "gather" }) do
  declare(name, function(c, size, dim)
    local source, values = c:input(size, ANY)
    local index, places = indices(c, size, dim, size[dim] + 2, name == "gather")
    local expected = plain.new(places.size, function(i)
      return values[places[i]]
    end)
    c:expect(expected, torch[name](c:result(places.size), source, dim, index), 0)
  end, name == "index")
end

for _, row in ipairs({
  { "indexCopy" },
  { "indexFill", value = 7 },
  { "scatter", each = true },
  { "scatter", each = true, value = 7 },
}) do
  declare(row[1] .. (row.value and " with a number" or ""), function(c, size, dim)
    local t, expected = c:input(size, ANY)
    local index, places = indices(c, size, dim, size[dim] - 1, row.each, not row.value)
    local source, values = c:input(places.size, ANY)
    for i, place in ipairs(places) do
      expected[place] = row.value or values[i]
    end
    c:expect(expected, t[row[1]](t, dim, index, row.value or source), 0)
  end, row[1] == "indexCopy")
end

declare("indexAdd with repeated indices", function(c, size, dim)
  local exact = { -3, 3, step = 0.5, wide = true }
  local t, expected = c:input(size, exact)
  local index, places = indices(c, size, dim, size[dim] + 3)
  local source, values = c:input(places.size, exact)
  for i, place in ipairs(places) do
    expected[place] = expected[place] + values[i]
  end
  c:expect(expected, t:indexAdd(dim, index, source), 0)
end, true)

declare("cat", function(c, size, dim)
  local parts, expected = {}, { size = plain.resized(size, dim, 8) }
  local before = 0
  for _, length in ipairs({ 2, 1, 5 }) do
    local part, values = c:input(plain.resized(size, dim, length), ANY)
    plain.lines(values, dim, function(line, number)
      local first, step = plain.line(expected.size, dim, number)
      for i, value in ipairs(line) do
        expected[first + (before + i - 1) * step] = value
      end
    end)
    table.insert(parts, part)
    before = before + length
  end
  table.insert(parts, 2, c:empty())
  c:expect(expected, torch.cat(c:result(expected.size), parts, dim), 0)
end)

list[#list + 1] = {
  name = "indices out of range",
  types = "all",
  run = function(c)
    for _, wrong in ipairs({ 0, 5, -1, 1 << 40 }) do
      local t, source = c:input({ 4, 3 }), c:input({ 2, 3 })
      local index = c:tensor({ 1, wrong, size = { 2 } }, { kind = "Long" })
      c:expectError("1 to 4", source.index, source, t, 1, index)
      c:expectError("1 to 4", t.indexAdd, t, 1, index, source)
      c:read(t)
      c:read(source)
    end
  end,
}

list[#list + 1] = {
  name = "no indices",
  types = "all",
  run = function(c)
    local t = c:input({ 4, 3 })
    c:expect(plain.new({}), t:index(1, c:empty("Long")))
    t:indexFill(2, c:empty("Long"), 1)
  end,
}

return list
