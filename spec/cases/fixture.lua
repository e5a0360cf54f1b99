-- One run of a case: makes its operands in some layout, each inside a buffer of guard elements, and
-- compares results. Buffers travel whole and are indexed here, so no strided kernel checks itself.

local plain = require("spec.cases.plain")

local Fixture = {}
Fixture.__index = Fixture

local GUARD, MARGIN = 77, 64
local SPECIALS = { 0.0, -0.0, 1.0, -1.0, math.huge, -math.huge, 0 / 0 }

local function packed(size, gap, padding, reversed)
  local stride, step = {}, gap
  for i = #size, 1, -1 do
    local d = reversed and #size + 1 - i or i
    stride[d] = step
    step = step * size[d] + (i == #size and padding or 0)
  end
  return stride
end

-- Name -> the shift of the first element, the gap between elements, the padding after the innermost
-- dimension, and whether the dimensions lie in reverse order.
local LAYOUTS = {
  contiguous = { 0, 1, 0 },
  misaligned = { 1, 1, 0 },
  strided = { 3, 2, 1 },
  transposed = { 0, 1, 0, true },
  narrowed = { 0, 1, 3 },
}
local MIXED = { "transposed", "contiguous", "narrowed", "misaligned", "strided" }

Fixture.LAYOUTS = { "contiguous", "misaligned", "strided", "transposed", "narrowed", "mixed" }

function Fixture.new(target, layout, seed)
  local fixture = { target = target, layout = layout, operands = {}, draw = plain.generator(seed) }
  return setmetatable(fixture, Fixture)
end

local function classOf(kind, cuda)
  return torch[(cuda and "Cuda" .. (kind == "Float" and "" or kind) or kind) .. "Tensor"]
end

-- An empty tensor of the target's class, or of another kind on its device.
function Fixture:empty(kind)
  return classOf(kind or self.target.kind, self.target.cuda)()
end

-- The kind that the target's sums and statistics have.
function Fixture:wide()
  return self.target.kind == "Double" and "Double" or "Float"
end

-- A tensor that holds the array. options.kind and options.cuda override the target's.
function Fixture:tensor(array, options)
  options = options or {}
  local kind, cuda = options.kind or self.target.kind, options.cuda
  cuda = cuda == nil and self.target.cuda or cuda
  local size = array.size
  if #size == 0 then
    return classOf(kind, cuda)()
  end
  local layout = LAYOUTS[self.layout] or LAYOUTS[MIXED[#self.operands % #MIXED + 1]]
  local offset, stride = MARGIN + 1 + layout[1], packed(size, table.unpack(layout, 2, 4))
  local positions = plain.positions(offset, size, stride)
  local buffer = plain.new({ positions[#positions] + MARGIN }, GUARD)
  for i, position in ipairs(positions) do
    buffer[position] = array[i]
  end
  local whole = classOf(kind, cuda)(#buffer):copy(classOf(kind, false)(buffer))
  local tensor =
    classOf(kind, cuda)(whole:storage(), offset, torch.LongStorage(size), torch.LongStorage(stride))
  table.insert(self.operands, { tensor = tensor, whole = whole, buffer = buffer })
  return tensor
end

-- Random values from domain[1] to domain[2]: by default -2 to 2, or -9 to 9 for integers.
--   step     multiples of this          nonzero  no zeros
--   special  some infinities and NaNs   wide     some integers from all that the type holds
function Fixture:values(size, domain)
  domain = domain or {}
  local kind, draw = domain.kind or self.target.kind, self.draw
  local floating = math.type(plain.stored(kind, 1)) == "float"
  local reach = floating and 2 or 9
  local low, high = domain[1] or -reach, domain[2] or reach
  low = kind == "Byte" and math.max(low, 0) or low
  return plain.new(size, function()
    local value = floating and low + (high - low) * draw() or draw(math.ceil(low), math.floor(high))
    if floating and domain.special and draw() < 0.15 then
      return SPECIALS[draw(1, #SPECIALS)]
    elseif floating and domain.step then
      value = value // domain.step * domain.step
    elseif not floating and domain.wide and draw() < 0.3 then
      value = draw(0, 1 << 32) << 32 ~ draw(0, 1 << 32)
    end
    value = plain.stored(kind, value)
    return domain.nonzero and value == 0 and value + 1 or value
  end)
end

-- A tensor of random values, and those values.
function Fixture:input(size, domain)
  local array = self:values(size, domain)
  return self:tensor(array, domain), array
end

-- A tensor for an op to overwrite. Floating ones hold NaN, which would show if it were read.
function Fixture:result(size, options)
  local kind = options and options.kind or self.target.kind
  return self:tensor(
    plain.new(size, math.type(plain.stored(kind, 1)) == "float" and 0 / 0 or 55),
    options
  )
end

local function kindOf(tensor)
  local kind = tensor:type():match("^torch%.(.*)Tensor$"):gsub("^Cuda", "")
  return kind == "" and "Float" or kind
end

local function download(tensor)
  local whole = tensor.new(tensor:storage())
  return classOf(kindOf(tensor), false)(whole:size(1)):copy(whole):totable()
end

local function positionsOf(tensor)
  return plain.positions(tensor:storageOffset(), tensor:size():totable(), tensor:stride():totable())
end

-- The tensor's elements as a plain array. From now on they may differ from what they were.
function Fixture:read(tensor)
  local array = { size = tensor:size():totable() }
  local buffer = tensor:dim() > 0 and download(tensor)
  for i, position in ipairs(positionsOf(tensor)) do
    array[i] = buffer[position]
  end
  for _, operand in ipairs(self.operands) do
    operand.written = operand.written or rawequal(operand.tensor, tensor)
  end
  return array
end

local function same(a, b)
  return a == b or a ~= a and b ~= b
end

function Fixture:fail(...)
  error(("with %s operands: "):format(self.layout) .. string.format(...), 3)
end

-- Compares a tensor or a number with its reference. The tolerance, by default the target's, is
-- relative to the largest value expected, or with `each` to each value; and to no less than 1.
function Fixture:expect(expected, actual, tolerance, each)
  tolerance = tolerance or self.target.tolerance
  local kind = torch.isTensor(actual) and kindOf(actual)
  local got = kind and self:read(actual) or { actual, size = {} }
  expected = kind and expected or { expected, size = {} }
  local shape = table.concat(expected.size, "x")
  if shape ~= table.concat(got.size, "x") then
    self:fail("expected the size %s, got %s", shape, table.concat(got.size, "x"))
  end
  local scale = 1
  for _, value in ipairs(each and {} or expected) do
    scale = math.abs(value) < math.huge and math.max(scale, math.abs(value)) or scale
  end
  for i, value in ipairs(expected) do
    local allowed = tolerance * math.max(scale, math.abs(value))
    local close = tolerance > 0 and allowed < math.huge and math.abs(value - got[i]) <= allowed
    if not (close or same(kind and plain.stored(kind, value) or value, got[i])) then
      self:fail("expected %s at element %d of (%s), got %s", value, i, shape, got[i])
    end
  end
end

-- Checks that f(...) raises, at once or at the next wait, with a message that has this text.
function Fixture:expectError(text, f, ...)
  local ok, message = pcall(function(...)
    f(...)
    require("gtrun.core").cuda.wait_all()
  end, ...)
  if ok or not message:find(text, 1, true) then
    self:fail("expected an error that says '%s', got %s", text, ok and "none" or message)
  end
end

-- Checks that no guard has changed, nor any operand that was not read as a result.
function Fixture:finish()
  for n, operand in ipairs(self.operands) do
    local now = download(operand.whole)
    for _, position in ipairs(operand.written and positionsOf(operand.tensor) or {}) do
      now[position] = operand.buffer[position]
    end
    for position, value in ipairs(operand.buffer) do
      if not same(value, now[position]) then
        self:fail("position %d of buffer %d went from %s to %s", position, n, value, now[position])
      end
    end
  end
end

return Fixture
