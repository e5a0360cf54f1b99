local helpers = require("spec.io.helpers")
local support = require("spec.support")

local refuses = helpers.refuses

describe("torch.File", function()
  local path = helpers.folder()

  local function memory(text)
    return torch.MemoryFile(torch.CharStorage():string(text .. "\0"), "r")
  end

  local VALUES = {
    Byte = { 0, 10, 255 },
    Char = { -128, 13, 127 },
    Short = { -32768, 0, 32767 },
    Int = { -2147483648, 1, 2147483647 },
    Long = { math.mininteger, 1, math.maxinteger },
    Half = { -65504, 2 ^ -24, math.huge },
    Float = { -math.huge, 2 ^ -149, 1 + 2 ^ -23 },
    Double = { -1e308, 5e-324, 0.1 },
  }
  local FILES = {
    DiskFile = function()
      return torch.DiskFile(path("f"), "rw")
    end,
    ["big-endian DiskFile"] = function()
      return torch.DiskFile(path("f"), "rw"):bigEndianEncoding()
    end,
    MemoryFile = torch.MemoryFile,
  }
  for name, open in pairs(FILES) do
    for _, form in ipairs({ "ascii", "binary" }) do
      it(("moves every type through a %s in %s"):format(name, form), function()
        local file = open()
        file[form](file)
        for kind, values in pairs(VALUES) do
          local read, write = file["read" .. kind], file["write" .. kind]
          local start, storage = file:position(), torch[kind .. "Storage"](values)
          assert.same(
            { 1, 3, 3 },
            { write(file, values[3]), write(file, storage), write(file, storage) }
          )
          assert.equal(values[3], read(file:seek(start)))
          assert.same(values, read(file, 3):totable())
          assert.equal(3, read(file, storage:fill(0)))
          assert.same(values, storage:totable())
          assert.equal(file:position(), file:seekEnd():position())
        end
        file:close()
      end)
    end
  end

  it("spells text as Torch7 does", function()
    local file = torch.MemoryFile()
    file:writeInt(3.14)
    file:writeFloat(torch.FloatStorage({ 0.1, 2 }))
    file:writeBool(true)
    file:writeBool("yes")
    file:writeChar(torch.CharStorage():string("ab"))
    file:noAutoSpacing():writeInt(torch.IntStorage({ 1, 2 }))
    assert.equal("3\n0.100000001 2\n1\n0\nab\n12\0", file:storage():string())
    assert.same({ true, false }, { file:seek(17):autoSpacing():readBool(), file:readBool() })
  end)

  it("reads numbers as people and Windows write them", function()
    local values = memory(" +1.5e1\t.5\r\n-INF nan -nan(ind) 1.#INF -1.#IND 1.#QNAN"):readDouble(8)
    assert.all_close({ 15, 0.5, -1 / 0, 0 / 0, 0 / 0, 1 / 0, 0 / 0, 0 / 0 }, values:totable())
    local file = memory("12,7\r\nrest")
    assert.same({ 12, 44, 7 }, { file:readInt(), file:readChar(), file:readInt() })
    assert.equal("rest", file:readString("*l"))
    refuses("has '70000' at offset 1, which is not a valid Short", file.readShort, memory(" 70000"))
    refuses("has 'x' at offset 0", file.readDouble, memory("x"))
  end)

  it("honours byte order and the size of longs", function()
    local file = torch.DiskFile(path("f"), "rw"):binary():bigEndianEncoding():longSize(4)
    file:writeLong(torch.LongStorage({ 1, -2 }))
    file:littleEndianEncoding():writeShort(3)
    refuses("has 4-byte longs, which cannot hold 4294967296", file.writeLong, file, 1 << 32)
    assert.equal("\0\0\0\1\255\255\255\254\3\0", helpers.read(file:synchronize() and path("f")))
    assert.same({ 1, -2 }, file:seek(1):bigEndianEncoding():readLong(2):totable())
    assert.not_equal(file.isLittleEndianCPU(), file.isBigEndianCPU())
    refuses("expected 0, 4 or 8, got 2", file.longSize, file, 2)
  end)

  it("reads lines and the rest", function()
    local long = ("x"):rep(5000)
    local file = torch.DiskFile(helpers.write(path("f"), "one\n\n" .. long .. "\na\0b\n" .. long))
    assert.same(
      { "one", "", long },
      { file:readString("*l"), file:readString("*l"), file:readString("*l") }
    )
    assert.equal("a\0b\n" .. long, file:readString("*a"))
    refuses("is truncated", file.readString, file, "*l")
    refuses("expected the format '*l' or '*a', got *n", file.readString, file, "*n")
  end)

  it("raises when pedantic, and notes the failure when quiet", function()
    local file = torch.DiskFile(helpers.write(path("f"), "\1\0\2\0\3")):binary()
    refuses(
      "expected 2000000000000 or more bytes at offset 0, but it ends at 5",
      file.readShort,
      file,
      1e12
    )
    assert.is_false(file:clearError():quiet():hasError())
    assert.same({ 1, 2 }, file:readShort(1e12):totable())
    assert.is_true(file:hasError() and file:isQuiet())
    assert.same({ 0, "" }, { file:readInt(), file:readString("*a") })
    assert.equal(2, file:seek(1):readShort(torch.ShortStorage(4)))
    assert.is_nil(torch.DiskFile(path("missing"), "r", true))
    refuses("missing': No such file or directory", torch.DiskFile, path("missing"))
    refuses("Is a directory", torch.DiskFile, path(""))
  end)

  it("starts quiet when it is opened so", function()
    local name = helpers.write(path("f"), "line\n")
    for _, file in ipairs({
      torch.DiskFile(name, "r", true),
      torch.PipeFile("cat " .. name, "r", true),
    }) do
      assert.same({ "line", false }, { file:readString("*l"), file:hasError() })
      assert.same({ "", true }, { file:readString("*l"), file:hasError() })
      file:close()
    end
  end)

  it("reads objects until a quiet file ends", function()
    local file = torch.MemoryFile():binary()
    file:writeObject({ 1 })
    file:writeObject("two")
    file:seek(1):quiet()
    assert.same({ { 1 }, "two", false }, { file:readObject(), file:readObject(), file:hasError() })
    assert.is_nil(file:readObject())
    assert.is_true(file:hasError())
  end)

  it("refuses the wrong direction, wrong arguments and a closed file", function()
    local file = torch.DiskFile(path("f"), "w")
    assert.same({ false, true }, { file:isReadable(), file:isWritable() })
    refuses("open for writing only", file.readInt, file)
    refuses("open for reading only", file.writeInt, memory("1"), 1)
    refuses(
      "or a torch.IntStorage, got a torch.FloatStorage",
      file.writeInt,
      file,
      torch.FloatStorage(1)
    )
    refuses("expected a torch.File as argument 1", file.readObject, torch.Tensor())
    refuses("expected a position of 1 or more", file.seek, file, 0)
    refuses("has no position 5", file.seek, memory("12"), 5)
    refuses("expected the mode 'r', 'w' or 'rw', got a", torch.DiskFile, path("f"), "a")
    refuses("a string with a zero byte", torch.DiskFile, path("f\0g"), "w")
    refuses("must end with a zero byte", torch.MemoryFile, torch.CharStorage():string("x"), "r")
    assert.matches(
      "^torch.DiskFile on <.*/f> %[status: closed %-%- mode w%]$",
      tostring(file:close())
    )
    refuses("the file is closed", file.writeInt, file, 1)
    refuses("the file is closed", file.writeObject, file, 1)
  end)

  it("reports a full disk, at the latest on closing", function()
    local file = torch.DiskFile("/dev/full", "w")
    file:writeInt(1)
    refuses("No space left on device", file.close, file)
    file = torch.DiskFile("/dev/full", "w"):noBuffer()
    refuses("No space left on device", file.writeInt, file, 1)
  end)

  it("sees what is added to a file after it was opened", function()
    local writer = torch.DiskFile(path("f"), "w"):binary():noBuffer()
    writer:writeInt(1)
    local reader = torch.DiskFile(path("f")):binary():quiet()
    assert.equal(1, #reader:readInt(2))
    writer:writeInt(torch.IntStorage({ 2, 3 }))
    assert.same({ 2, 3 }, reader:readInt(2):totable())
  end)

  it("flushes a file that a script leaves open", function()
    local code = ("torch.DiskFile(%q, 'w'):writeInt(7) os.exit(0)"):format(path("f"))
    support.gtrun("-e " .. support.quote(code))
    assert.equal("7\n", helpers.read(path("f")))
  end)

  it("keeps a MemoryFile's data in a storage that scripts may change", function()
    local file = torch.MemoryFile()
    local storage = file:storage()
    file:writeString("abcdef")
    file:seek(2):writeString("X")
    assert.equal("aXcdef\0", storage:string())
    for _ = 1, 8 do
      file:seekEnd():binary():writeChar(storage)
    end
    assert.equal("aXcdefaXcdef\0", storage:string():sub(1, 13))
    assert.equal(7 * 2 ^ 8, #storage)
    storage:resize(0)
    refuses("has shrunk", file.writeInt, file, 1)
    refuses("is truncated", file.readInt, file)
  end)

  it("talks to commands", function()
    local file = torch.PipeFile("echo 1 2; echo three")
    assert.is_true(torch.isTypeOf(file, "torch.DiskFile") and torch.isTypeOf(file, "torch.File"))
    assert.same({ { 1, 2 }, "three" }, { file:readInt(2):totable(), file:readString("*l") })
    refuses("is truncated", file.readByte, file, 1e15)
    file:close()
    local big = torch.range(1, 3e6)
    file = torch.PipeFile("cat > " .. path("f"), "w"):binary()
    file:writeObject(big)
    file:close()
    assert.is_true(big:equal(torch.PipeFile("cat " .. path("f")):binary():readObject()))
    refuses("expected the mode 'r' or 'w'", torch.PipeFile, "true", "rw")
  end)

  it("raises when a command stops reading", function()
    local file = torch.PipeFile("true", "w")
    refuses("Broken pipe", file.writeString, file, ("x"):rep(1 << 21))
  end)

  it("maps a file as a storage", function()
    helpers.write(path("f"), "Hello")
    assert.equal("xxxxx", torch.CharStorage(path("f")):fill(120):string())
    assert.equal("Hello", helpers.read(path("f")))
    torch.CharStorage(path("f"), true, 6)[6] = 33
    assert.equal("Hello!", helpers.read(path("f")))
    refuses("expected 2 elements", torch.IntStorage, path("f"), false, 2)
  end)
end)
