-- Cases for sorting and selection by rank, scans and masks.

local plain = require("spec.cases.plain")

local list = {}

local TIES = { -4, 4, step = 0.5, special = true, wide = true }

-- The places of a line's values in stable order, with NaN above all else.
local function ranked(values, descending)
  local places = plain.new({ #values }, function(i)
    return i
  end)
  local function below(a, b)
    return a < b or a == a and b ~= b
  end
  table.sort(places, function(i, j)
    local a, b = values[descending and j or i], values[descending and i or j]
    return below(a, b) or not below(b, a) and i < j
  end)
  return places
end

-- Calls torch[name](values, indices, x, ...), where choose(line) gives the places it should keep.
local function checkRanks(c, name, size, dim, kept, choose, ...)
  local x, array = c:input(size, size[dim] > 1000 and { -100, 100, wide = true } or TIES)
  local shape = plain.resized(size, dim, kept)
  local values, indices = { size = shape }, { size = shape }
  plain.lines(array, dim, function(line, number)
    local first, step = plain.line(shape, dim, number)
    for i, place in ipairs(table.move(choose(line), 1, kept, 1, {})) do
      values[first + (i - 1) * step], indices[first + (i - 1) * step] = line[place], place
    end
  end)
  local got, places = torch[name](c:result(shape), c:result(shape, { kind = "Long" }), x, ...)
  c:expect(values, got, 0)
  c:expect(indices, places, 0)
end

local function declare(name, check, largeSizes)
  list[#list + 1] = {
    name = name,
    types = "all",
    run = function(c)
      for dim = 1, 3 do
        check(c, c.first and { 3, 70, 5 } or { 4, 1, 5 }, dim)
      end
    end,
  }
  for _, size in ipairs(largeSizes or {}) do
    list[#list + 1] = {
      name = ("%s of %s"):format(name, table.concat(size, "x")),
      types = "all",
      large = true,
      run = function(c)
        check(c, size, 2)
      end,
    }
  end
end

declare("sort", function(c, size, dim)
  local descending = (c.turn + dim) % 2 == 0
  checkRanks(c, "sort", size, dim, size[dim], function(line)
    return ranked(line, descending)
  end, dim, descending)
end, { { 1, 11003 }, { 2, 2049, 2 }, { 3, 300 } })

declare("topk", function(c, size, dim)
  for _, k in ipairs({ math.min(size[dim], 3), size[dim] // 2 + 1 }) do
    local descending = (c.turn + k) % 2 == 0
    checkRanks(c, "topk", size, dim, k, function(line)
      return ranked(line, descending)
    end, k, dim, descending, true)
  end
end, { { 2, 5003 } })

declare("kthvalue and median", function(c, size, dim)
  local k = c.draw(1, size[dim])
  checkRanks(c, "kthvalue", size, dim, 1, function(line)
    return { ranked(line)[k] }
  end, k, dim)
  checkRanks(c, "median", size, dim, 1, function(line)
    return { ranked(line)[(#line + 1) // 2] }
  end, dim)
end, { { 1, 4100 }, { 2, 131, 2 } })

declare("mode", function(c, size, dim)
  checkRanks(c, "mode", size, dim, 1, function(line)
    local counts, best, most = {}, nil, 0
    for _, place in ipairs(ranked(line)) do
      local key = line[place] == line[place] and line[place] or "NaN"
      counts[key] = (counts[key] or 0) + 1
      if counts[key] > most then
        best, most = place, counts[key]
      end
    end
    return { best }
  end, dim)
end, { { 2, 700 }, { 1, 4200 } })

for _, name in ipairs({ "cumsum", "cumprod" }) do
  declare(
    name,
    function(c, size, dim)
      local domain = name == "cumsum" and { wide = true }
        or c.target.floating and { 0.99, 1.01 }
        or { -3, 3, nonzero = true }
      local x, array = c:input(size, domain)
      local expected = { size = size }
      plain.lines(array, dim, function(line, _, first, step)
        local total = name == "cumsum" and 0 or 1
        for i, value in ipairs(line) do
          total = name == "cumsum" and total + value or total * value
          expected[first + (i - 1) * step] = total
        end
      end)
      c:expect(expected, torch[name](c:result(size), x, dim))
    end,
    name == "cumsum" and { { 1, 40001 }, { 3, 20488 }, { 2, 3001, 3 }, { 1, 9, 700 } }
      or { { 2, 5001 } }
  )
end

-- A mask, which a Cuda op also takes from the host, and the places that it selects.
local function mask(c, size)
  local flags, places = c:values(size, { 0, 1, kind = "Byte" }), {}
  flags[1] = 1
  for i, flag in ipairs(flags) do
    places[#places + 1] = flag == 1 and i or nil
  end
  return c:tensor(flags, { kind = "Byte", cuda = c.target.cuda and c.turn % 3 > 0 }), places
end

declare("maskedSelect", function(c, size)
  local x, array = c:input(size, TIES)
  local flags, places = mask(c, size)
  local expected = plain.new({ #places }, function(i)
    return array[places[i]]
  end)
  c:expect(expected, c:result(expected.size):maskedSelect(x, flags), 0)
end, { { 3, 9001 } })

declare("maskedCopy", function(c, size)
  local x, expected = c:input(size, TIES)
  local source, array = c:input(size, TIES)
  local flags, places = mask(c, size)
  for i, place in ipairs(places) do
    expected[place] = array[i]
  end
  c:expect(expected, x:maskedCopy(flags, source), 0)
end)

declare("nonzero", function(c, size)
  local array, expected = c:values(size, { 0, 1.9, step = 1, special = true }), {}
  local rank = #size
  array[#array] = 1
  for i, value in ipairs(array) do
    for d = 1, value ~= 0 and #size or 0 do
      expected[#expected + 1] = (i - 1) // plain.count(size, d + 1) % size[d] + 1
    end
  end
  expected.size = { #expected // rank, rank }
  c:expect(expected, torch.nonzero(c:result(expected.size, { kind = "Long" }), c:tensor(array)), 0)
end)

return list
