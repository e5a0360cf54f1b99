require("spec.support")
local gt = require("gt")
local idx = require("spec.support.idx")

describe("gt.io.readIdx", function()
  local file = os.tmpname()
  teardown(function()
    os.remove(file)
  end)

  local function read(bytes, wanted)
    idx.write(file, bytes)
    return gt.io.readIdx(file, wanted)
  end

  local function refuses(bytes, message, wanted)
    local ok, problem = pcall(read, bytes, wanted)
    assert.is_false(ok)
    assert.matches(file .. ": " .. message, problem, 1, true)
  end

  local VALUES = {
    Byte = { 0, 1, 127, 128, 200, 255 },
    Char = { 0, 1, 127, -128, -1, 5 },
    Short = { 0, 258, -2, 32767, -32768, 5 },
    Int = { 0, 16909060, -2, 2147483647, -2147483648, 5 },
    Float = { 0, 1.5, -2.25, 2 ^ 100, 2 ^ -100, 1 / 0 },
    Double = { 0, 0.1, -2.25, 1e300, 1e-300, math.pi },
  }
  for kind, values in pairs(VALUES) do
    it("reads " .. kind .. " elements, gzipped or not", function()
      local plain = idx.encode(kind, { 2, 3 }, values)
      for _, bytes in ipairs({ plain, idx.gzip(plain) }) do
        local tensor = read(bytes, { -1, 3 })
        assert.equal("torch." .. kind .. "Tensor", tensor:type())
        assert.same(
          { { table.unpack(values, 1, 3) }, { table.unpack(values, 4) } },
          tensor:totable()
        )
      end
    end)
  end

  it("reads a file that takes several parts", function()
    local count = 256 * 4500
    local cycle = torch.range(0, 255):short()
    local data = idx.encode("Short", { 256 }, cycle:totable()):sub(9):rep(4500)
    local tensor = read(idx.gzip(idx.encode("Short", { count }, {}) .. data))
    assert.equal(count, tensor:eq(cycle:repeatTensor(4500)):sum())
  end)

  it("gives an empty tensor for a size of 0", function()
    assert.equal(0, read(idx.encode("Byte", { 0, 28 }, {})):dim())
  end)

  local good = idx.encode("Short", { 2, 3 }, VALUES.Short)

  it("names a wrong header", function()
    refuses("", "expected 4 bytes of header, got 0")
    refuses("<html>", "expected an IDX file, which starts 00 00, got 3c 68")
    refuses("\0\0\7\1", "expected element type 08, 09, 0b, 0c, 0d or 0e, got 07")
    refuses("\0\0\8\0", "expected 1 to 12 dimensions, got 0")
    refuses(good:sub(1, 9), "expected 8 bytes of header, got 5 (truncated)")
  end)

  it("names data that is too short or too long", function()
    refuses(good:sub(1, -2), "expected 12 bytes of data for the size 2x3, got 11 (truncated)")
    refuses(good .. "x", "expected 12 bytes of data for the size 2x3, got more")
  end)

  it("does not believe a huge size before the data is there", function()
    local ok, problem = pcall(read, idx.encode("Double", { 1 << 31, 1 << 31, 4 }, { 1 }))
    assert.is_false(ok)
    assert.matches("for the size 2147483648x2147483648x4, got 8 (truncated)", problem, 1, true)
  end)

  it("refuses a gzip stream that is cut anywhere, or has a wrong checksum", function()
    local packed = idx.gzip(good)
    for length = 0, #packed - 1 do
      refuses(packed:sub(1, length), "expected ")
    end
    local at = #packed - 5
    local damaged = packed:sub(1, at - 1)
      .. string.char(packed:byte(at) ~ 1)
      .. packed:sub(at + 1)
    assert.error_matches(function()
      read(damaged)
    end, "the gzip stream is damaged")
  end)

  it("names a size other than the one wanted", function()
    refuses(good, "expected the size Nx4, got 2x3", { -1, 4 })
    refuses(good, "expected the size 2, got 2x3", { 2 })
  end)

  it("names a file that cannot be read", function()
    assert.error_matches(function()
      gt.io.readIdx(file .. ".absent")
    end, "%.absent: No such file")
    assert.error_matches(function()
      gt.io.readIdx(paths.dirname(file))
    end, "Is a directory")
    assert.error_matches(gt.io.readIdx, "expected a file name, got nil")
  end)
end)
