-- Cases for copies: from every type to every other, on one device and to and from the host.

local plain = require("spec.cases.plain")

local list = {}

local KINDS = { "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double" }

local function copy(c, size, from, to)
  local source, values =
    c:input(size, { -300, 300, wide = to.wide, kind = from.kind, cuda = from.cuda })
  c:expect(values, c:result(size, to):copy(source), 0)
end

for index, kind in ipairs(KINDS) do
  list[#list + 1] = {
    name = "copy to " .. kind,
    types = "all",
    rows = { "COPY" },
    run = function(c)
      copy(c, c.first and { 7, 11, 29 } or { 3, 2, 7 }, {}, { kind = kind, wide = index <= 5 })
      copy(c, {}, {}, { kind = kind })
      if c.target.cuda and (c.first or c.layout == "contiguous") then
        copy(c, { 3, 2, 7 }, {}, { kind = kind, cuda = false })
        copy(c, { 3, 2, 7 }, { kind = kind, cuda = false }, {})
      end
    end,
  }
end

-- Ties, subnormal numbers, and the largest numbers of each format and their neighbours.
local EDGES =
  { 0 / 0, math.huge, 65504, 65519, 65520, 2 ^ 127, 2 ^ -14, 2 ^ -24, 2 ^ -25, 2 ^ -130 }
for _, unit in ipairs({ 2 ^ -8, 2 ^ -11, 2 ^ -25 }) do
  for multiple = 1, 5 do
    table.insert(EDGES, 1 + multiple * unit)
    table.insert(EDGES, multiple * unit)
  end
end

list[#list + 1] = {
  name = "rounding of a float to the nearest even",
  run = function(c)
    local values = plain.new({ #EDGES, 2 }, function(i)
      return plain.stored("Float", EDGES[(i + 1) // 2] * (-1) ^ i)
    end)
    local rounded = c:result(values.size):copy(c:tensor(values, { kind = "Float" }))
    c:expect(values, rounded, 0)
    c:expect(c:read(rounded), c:result(values.size, { kind = "Double" }):copy(rounded), 0)
  end,
}

list[#list + 1] = {
  name = "copy of a large transposed matrix",
  types = "all",
  large = true,
  run = function(c)
    local source, values = c:input({ 331, 317 })
    local expected = plain.new({ 317, 331 }, function(i)
      return values[(i - 1) % 331 * 317 + (i - 1) // 331 + 1]
    end)
    c:expect(expected, c:result({ 317, 331 }):copy(source:t()), 0)
  end,
}

list[#list + 1] = {
  name = "clone, contiguous and reshape",
  types = "all",
  run = function(c)
    local source, values = c:input({ 2, 3, 1, 5, 2 }, { special = true, wide = true })
    c:expect(values, source:clone(), 0)
    c:expect(values, source:contiguous(), 0)
    values.size = { 10, 6 }
    c:expect(values, torch.reshape(c:result({ 10, 6 }), source, 10, 6), 0)
  end,
}

return list
