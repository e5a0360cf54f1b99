-- Writes the binary form of Protocol Buffers, for small Caffe files.

local caffe = {}

local function varint(value)
  local bytes = ""
  while value >> 7 ~= 0 do
    bytes, value = bytes .. string.char(value & 0x7F | 0x80), value >> 7
  end
  return bytes .. string.char(value)
end

-- From numbers and values in turn: an integer, a float, or a string, which may be a message.
function caffe.message(...)
  local parts, list = {}, { ... }
  for i = 1, #list, 2 do
    local key, value = list[i] << 3, list[i + 1]
    parts[#parts + 1] = type(value) == "string" and varint(key | 2) .. varint(#value) .. value
      or math.type(value) == "float" and varint(key | 5) .. string.pack("<f", value)
      or varint(key) .. varint(value)
  end
  return table.concat(parts)
end

-- `old` gives the four sizes of 2014 in the place of a shape.
function caffe.blob(tensor, old)
  local data, sizes, packed = {}, tensor:size():totable(), ""
  for i, value in ipairs(tensor:contiguous():view(-1):totable()) do
    data[i] = string.pack("<f", value)
  end
  for _, size in ipairs(sizes) do
    packed = packed .. varint(size)
  end
  while #sizes < 4 do
    table.insert(sizes, 1, 1)
  end
  local shape = old and caffe.message(1, sizes[1], 2, sizes[2], 3, sizes[3], 4, sizes[4])
    or caffe.message(7, caffe.message(1, packed))
  return shape .. caffe.message(5, table.concat(data))
end

-- A layer with only its name and its weights.
function caffe.weights(name, ...)
  local layer = caffe.message(1, name)
  for _, tensor in ipairs({ ... }) do
    layer = layer .. caffe.message(7, caffe.blob(tensor))
  end
  return caffe.message(100, layer)
end

return caffe
