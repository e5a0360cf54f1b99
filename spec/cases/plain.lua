-- Plain arrays, in which references are worked out: Lua numbers in row-major order, and a `size`.
-- Nothing here uses a tensor.

local plain = {}

local BITS = { Byte = 8, Char = 8, Short = 16, Int = 32, Long = 64 }

-- Bits of precision, the exponent of the smallest normal number, and the largest exponent.
local FORMATS = { Half = { 11, -14, 15 }, BFloat16 = { 8, -126, 127 }, Float = { 24, -126, 127 } }

local function nearest(x, format)
  if x ~= x or x == 0 or math.abs(x) == math.huge then
    return x + 0.0
  end
  local exponent = (string.unpack("i8", string.pack("d", x)) >> 52 & 0x7ff) - 1023
  local unit = 2.0 ^ (math.max(exponent, format[2]) - format[1] + 1)
  local units = x / unit
  local below = units // 1
  local up = units - below > 0.5 or units - below == 0.5 and below % 2 == 1
  local rounded = (up and below + 1 or below) * unit
  return math.abs(rounded) < 2.0 ^ (format[3] + 1) and rounded or x * math.huge
end

-- What a tensor of this kind holds once x is stored in it. Integers truncate and wrap.
function plain.stored(kind, x)
  local bits = BITS[kind]
  if not bits then
    return FORMATS[kind] and nearest(x, FORMATS[kind]) or x + 0.0
  end
  local whole = math.type(x) == "integer" and x or math.tointeger(x < 0 and -(-x // 1) or x // 1)
  local half = kind == "Byte" and 0 or 1 << (bits - 1)
  return (whole + half & (1 << bits) - 1) - half
end

-- A seeded source of numbers: draw() lies in [0, 1), and draw(low, high) is an integer.
function plain.generator(seed)
  local state = seed * 0x9E3779B97F4A7C15 + 1
  return function(low, high)
    state = state * 6364136223846793005 + 1442695040888963407
    local bits = (state ~ state >> 32) * 0xD6E8FEB86659FD93 >> 11
    return low and low + bits % (high - low + 1) or bits * 2.0 ^ -53
  end
end

-- The product of size[first] to size[last].
function plain.count(size, first, last)
  local count = #size > 0 and 1 or 0
  for d = first or 1, last or #size do
    count = count * size[d]
  end
  return count
end

-- An array whose element i is `value`, or value(i).
function plain.new(size, value)
  local array, computed = { size = size }, type(value) == "function"
  for i = 1, plain.count(size) do
    array[i] = computed and value(i) or value
  end
  return array
end

-- `size` with one of its entries changed.
function plain.resized(size, dim, length)
  local other = { table.unpack(size) }
  other[dim] = length
  return other
end

-- Where the elements of a strided view lie, counted from 1.
function plain.positions(offset, size, stride)
  local positions = { #size > 0 and offset or nil }
  for d = 1, #size do
    local deeper, n = {}, 0
    for _, start in ipairs(positions) do
      for step = 0, size[d] - 1 do
        n = n + 1
        deeper[n] = start + step * stride[d]
      end
    end
    positions = deeper
  end
  return positions
end

-- The line of elements along `dim` that is numbered `line`, as its first index and its step.
function plain.line(size, dim, line)
  local inner = plain.count(size, dim + 1)
  return (line - 1) // inner * inner * size[dim] + (line - 1) % inner + 1, inner
end

-- Calls visit(values, number of the line, index of its first element, step) for each line.
function plain.lines(array, dim, visit)
  for line = 1, #array // array.size[dim] do
    local first, step = plain.line(array.size, dim, line)
    local values = {}
    for i = 1, array.size[dim] do
      values[i] = array[first + (i - 1) * step]
    end
    visit(values, line, first, step)
  end
end

-- The array that has reduce(values) in place of each line along `dim`.
function plain.along(array, dim, reduce)
  local out = { size = plain.resized(array.size, dim, 1) }
  plain.lines(array, dim, function(values, line)
    out[line] = reduce(values)
  end)
  return out
end

-- The sum of the values, or of term(value, index).
function plain.sum(values, term)
  local sum = 0
  for i, value in ipairs(values) do
    sum = sum + (term and term(value, i) or value)
  end
  return sum
end

return plain
