-- Makes IDX files for the specs of the reader and of the example.

local idx = {}

local KINDS = {
  Byte = { 0x08, "B" },
  Char = { 0x09, "b" },
  Short = { 0x0B, ">i2" },
  Int = { 0x0C, ">i4" },
  Float = { 0x0D, ">f" },
  Double = { 0x0E, ">d" },
}

function idx.encode(kind, sizes, values)
  local code, element = table.unpack(KINDS[kind])
  local parts = { (">I2BB" .. ("I4"):rep(#sizes)):pack(0, code, #sizes, table.unpack(sizes)) }
  for _, value in ipairs(values) do
    parts[#parts + 1] = element:pack(value)
  end
  return table.concat(parts)
end

function idx.write(file, bytes)
  assert(assert(io.open(file, "wb")):write(bytes)):close()
end

function idx.gzip(bytes)
  local file = os.tmpname()
  idx.write(file, bytes)
  local pipe = assert(io.popen(("gzip -c < %q"):format(file)))
  local packed = pipe:read("a")
  assert(pipe:close())
  os.remove(file)
  return packed
end

return idx
