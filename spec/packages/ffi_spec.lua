local ffi = require("ffi")

describe("ffi", function()
  it("keeps paths in the rows of a CharTensor", function()
    local rows = torch.CharTensor(2, 6):fill(1)
    ffi.copy(rows:data(), "a.png")
    ffi.copy(rows:data() + 6, "b")
    assert.same({ 98, 0, 1, 1, 1, 1 }, rows[2]:totable())
    assert.same({ "a.png", "b" }, { ffi.string(rows[1]:data()), ffi.string(torch.data(rows[2])) })
    assert.equal("png\0b", ffi.string(rows:data() + 2, 5))
  end)

  it("counts bytes in tensors of any type", function()
    local from, to = torch.FloatTensor({ 1, 2, 3 }), torch.FloatTensor(3):fill(9)
    ffi.copy(to:data(), from:data() + 1, 2 * ffi.sizeof("float"))
    assert.same({ 2, 3, 9 }, to:totable())
    ffi.fill(to:data() + 1, 4)
    ffi.copy(to:data() + 2, string.pack("f", 0.5), 4)
    assert.same({ 2, 0, 0.5 }, to:totable())
  end)

  it("reads and writes memory as another type", function()
    local bytes = torch.ByteTensor(9):zero()
    local words = ffi.cast("const uint32_t *", bytes:data() + 1)
    words[0], words[1] = 0x01020304, -1
    assert.same({ 0, 4, 3, 2, 1, 255, 255, 255, 255 }, bytes:totable())
    assert.same({ 0xffffffff, -1 }, { words[1], ffi.cast("int*", words + 1)[0] })
    assert.equal(98, ffi.cast("unsigned char*", "ab")[1])
  end)

  it("makes arrays", function()
    local filled, started = ffi.new("double[?]", 3, 1.5), ffi.new("int16_t[3]", { 7, -8.9 })
    assert.same({ 1.5, 7, -8, 0 }, { filled[2], started[0], started[1], started[2] })
    assert.same(
      { 24, 6, 8 },
      { ffi.sizeof(filled), ffi.sizeof("short[?]", 3), ffi.sizeof("char*") }
    )
    assert.equal("hi", ffi.string(ffi.new("char[8]", "hi")))
  end)

  it("compares and subtracts pointers", function()
    local all = torch.range(1, 4)
    local first, third = all:data(), all:narrow(1, 3, 1):data()
    assert.same({ 2, true, true }, { third - first, first < third, first + 2 == third })
  end)

  local text = torch.CharTensor(4):fill(65)
  for message, case in pairs({
    ["5 bytes at offset 0 do not fit a storage of 4"] = { ffi.copy, text:data(), "four" },
    ["2 bytes at offset 3 do not fit"] = { ffi.copy, text:data(), text:data() + 3, 2 },
    ["1 bytes at offset -1 do not fit"] = { ffi.fill, text:data() - 1, 1 },
    ["-1 bytes at offset 0"] = { ffi.string, text:data(), -1 },
    ["cannot take 3 bytes from a string of 1"] = { ffi.copy, text:data(), "a", 3 },
    ["the storage ends before a zero byte"] = { ffi.string, text:data() },
    ["expected a pointer, as from tensor:data(), got a 4 torch.CharTensor"] = { ffi.string, text },
    ["one into a Cuda tensor"] = { ffi.fill, torch.CudaTensor(1):data(), 1 },
    ["got 'MDB_val[1]'"] = { ffi.new, "MDB_val[1]" },
    ["index 1 is outside the storage"] = { ffi.new, "int[1]", 1, 2 },
    ["ffi.load('lmdb'): calling C needs a real FFI: gtrun install cffi-lua"] = { ffi.load, "lmdb" },
  }) do
    it("refuses with: " .. message, function()
      local ok, problem = pcall(table.unpack(case))
      assert.is_false(ok)
      assert.matches(message, problem, 1, true)
      assert.equal("AAAA", text:storage():string())
    end)
  end
end)
