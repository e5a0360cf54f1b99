local helpers = require("spec.io.helpers")
local support = require("spec.support")

local refuses, fixture = helpers.refuses, helpers.fixture

local function copy(object, format)
  return torch.deserialize(torch.serialize(object, format))
end

describe("the .t7 format", function()
  local path = helpers.folder()
  local zoo = {}

  for _, format in ipairs({ "binary", "ascii", "b32" }) do
    it("keeps values, cycles and shared storages, and is recognised as " .. format, function()
      local base = torch.range(1, 12):view(3, 4)
      local object = { base = base, again = base, column = base:t()[2], [1.5] = false, [true] = "" }
      object.self, object[object], object.text = object, "key", ("a\0\r\n "):rep(100)
      object.special = torch.Tensor({ 1 / 0, -1 / 0, 0 / 0 })
      object.wide, object.hollow =
        base[1]:view(1, 4):expand(5, 4), torch.Tensor(base:storage(), 3, 0)
      torch.save(path("f"), object, format)
      local back = torch.load(path("f"))
      assert.is_true(back.self == back and back.again == back.base)
      assert.same(
        { "key", false, "", object.text },
        { back[back], back[1.5], back[true], back.text }
      )
      assert.all_close(object.special, back.special)
      assert.all_close({ 2, 6, 10 }, back.column)
      assert.same({ 0, 1 }, back.wide:stride():totable())
      assert.same({ 0, 3 }, { back.hollow:dim(), back.hollow:storageOffset() })
      for _, view in ipairs({ "column", "wide", "hollow" }) do
        assert.equal(back.base:storage(), back[view]:storage())
      end
    end)
  end

  for _, target in ipairs(support.targets("all")) do
    it("keeps a " .. target.name, function()
      local tensor = target.tensor({ { 1, 2, 3 }, { 10, 13, 127 } })
      for _, format in ipairs({ "binary", "ascii" }) do
        local back = copy({ tensor, tensor.new() }, format)
        assert.same({ target.type, target.type }, { back[1]:type(), back[2]:type() })
        assert.all_close(tensor, back[1])
        assert.equal(0, back[2]:dim())
      end
    end)
  end

  it("moves a large Cuda storage in pieces, to the current device", function()
    local cutorch, gt = require("cutorch"), require("gt")
    local values = torch.DoubleTensor():range(1, 5e6)
    local tensor = values:type("torch.CudaDoubleTensor")
    collectgarbage()
    local before = gt.memory(0, true)
    torch.save(path("f"), tensor)
    local back = cutorch.withDevice(support.deviceCount, function()
      return torch.load(path("f"))
    end)
    assert.is_true(select(2, gt.memory(0)) - before < 9 * 2 ^ 20)
    assert.equal(support.deviceCount, back:getDevice())
    assert.is_true(values:equal(back:double()))
  end)

  it("saves a convolution's output in the order that scripts see", function()
    local layer = require("nn").SpatialConvolution(8, 8, 1, 1):cuda()
    local output = layer:forward(torch.rand(2, 8, 3, 3):cuda())
    assert.all_close(copy(output), output)
  end)

  it("writes the bytes that Torch7 writes", function()
    for name, format in pairs({ tensors = "binary", tensors_ascii = "ascii", tensors_b32 = "b32" }) do
      local bytes = helpers.read(fixture("t7/" .. name .. ".t7"))
      local object = torch.deserialize(bytes)
      assert.equal(#bytes, #torch.serialize(object, format))
      for _, kind in ipairs({ "Float", "Long" }) do
        -- What lies between the indices, which depend on the order of the fields.
        local ours = torch.serialize(object[kind], format)
        local storage = ours:find("torch." .. kind .. "Storage", 1, true)
        local view = ours:sub(ours:find("V 1", 1, true), storage - (format == "ascii" and 12 or 16))
        assert.matches(view, bytes, 1, true)
        assert.matches(ours:sub(storage), bytes, 1, true)
      end
    end
  end)

  it("gives whole numbers back as integers, and loses no digit", function()
    local back = copy({ 3.0, 2 ^ 53, 2.5, 1e18, -0.0, math.maxinteger, -(1 << 53) - 1 }, "ascii")
    assert.same({ 3, 1 << 53, 2.5, 1e18, 0, math.maxinteger, -(1 << 53) - 1 }, back)
    assert.same(
      { "integer", "integer", "float" },
      { math.type(back[1]), math.type(back[2]), math.type(back[4]) }
    )
    assert.equal(-math.huge, 1 / back[5])
    assert.is_nil(copy(nil))
  end)

  it("calls hooks with the version that was saved", function()
    local Box = torch.class("zoo.Box", zoo)
    Box.__version = 3
    function Box:write(file)
      file:writeInt(self.count)
      file:writeObject(self.inner)
    end
    function Box:read(file, version)
      self.count, self.inner, self.version = file:readInt(), file:readObject(), version
    end
    local box = zoo.Box()
    box.count, box.inner, box.write = 7, { box }, "a field, and no hook"
    local bytes = torch.serialize(box, "ascii")
    Box.__version = 4
    local back = torch.deserialize(bytes)
    assert.same({ "zoo.Box", 7, 3 }, { torch.type(back), back.count, back.version })
    assert.equal(back, back.inner[1])
    assert.equal(0, torch.deserialize((bytes:gsub("3\nV 3\n", ""))).version)
  end)

  it("saves an object without a field that cannot be saved, and says so", function()
    torch.class("zoo.Log", zoo)
    local log, back = zoo.Log(), nil
    log.name, log.handle = "x", io.stdout
    local said = helpers.capture(function()
      back = copy(log)
    end)
    assert.matches("a zoo.Log is saved without its field 'handle'", said, 1, true)
    assert.same({ name = "x" }, setmetatable(back, nil))
  end)

  it("names an unknown class and its field", function()
    torch.class("zoo.Here", zoo)
    local bytes = torch.serialize({ pets = { zoo.Here() } }):gsub("Here", "Gone")
    refuses("the field pets[1] of the data in memory is a zoo.Gone", torch.deserialize, bytes)
  end)

  it("keeps a generator's place", function()
    local generator = torch.Generator()
    torch.normal(generator)
    assert.equal(torch.normal(copy(generator)), torch.normal(generator))
  end)

  it("remembers objects from call to call, unless references are off", function()
    for _, referenced in ipairs({ true, false }) do
      local file, tensor = torch.MemoryFile():binary():referenced(referenced), torch.ones(1)
      file:writeObject(tensor)
      file:writeObject(tensor:fill(2))
      local first, second = file:seek(1):readObject(), file:readObject()
      assert.same({ referenced, referenced }, { file:isReferenced(), first == second })
      assert.equal(referenced and 1 or 2, second[1])
    end
    local cycle = { a = {} }
    cycle.a.b = cycle
    refuses("the field a.b is part of a cycle", torch.save, path("f"), cycle, "binary", false)
  end)

  it("lets a hook replace values, and keeps what was shared", function()
    local file, tensor = torch.MemoryFile(), torch.ones(2)
    file:writeObject({ tensor, tensor, io.stdout }, nil, function(value)
      return value == tensor and tensor:float() or value == io.stdout and "out" or nil
    end)
    local back = file:seek(1):readObject()
    assert.same(
      { "torch.FloatTensor", true, "out" },
      { back[1]:type(), back[1] == back[2], back[3] }
    )
  end)

  it("nests 20000 deep, through hooks too, and refuses more", function()
    local nn = require("nn")
    local chain, layers = {}, nn.Identity()
    for _ = 2, 20000 do
      chain = { chain }
    end
    for _ = 2, 9999 do
      layers = torch.setmetatable({ inner = layers }, "nn.Identity")
    end
    local function depth(link)
      local count = 0
      while link do
        count, link = count + 1, link[1] or link.inner
      end
      return count
    end
    assert.same({ 20000, 9999 }, { depth(copy(chain)), depth(copy(layers)) })
    refuses("more than 20000 deep", torch.serialize, { chain })
    local deeper = string.pack("<i4i4i4i4d", 3, 0, 1, 1, 1) .. torch.serialize(chain)
    refuses("more than 20000 deep", torch.deserialize, deeper)
  end)

  it("says where a file is truncated, at whatever length", function()
    for _, format in ipairs({ "binary", "ascii" }) do
      local bytes = torch.serialize({ torch.range(1, 3), "text", true, 0.125 }, format)
      for length = 1, #bytes - 1 do
        refuses("is truncated", torch.deserialize, bytes:sub(1, length))
      end
    end
    helpers.write(path("f"), torch.serialize(torch.FloatStorage(100)):sub(1, 200))
    refuses(
      "f' is truncated: expected 400 or more bytes at offset 45, but it ends at 200",
      torch.load,
      path("f")
    )
  end)

  it("checks sizes before it allocates or views", function()
    local bytes = torch.serialize(torch.ByteTensor({ 7, 7, 7 }), "ascii")
    local function damaged(from, to)
      return torch.deserialize((bytes:gsub(from, to)))
    end
    refuses("expected 4000000000000 or more bytes", damaged, "Storage\n3", "Storage\n4000000000000")
    refuses("reaches past the end of its storage", damaged, "Tensor\n1\n3", "Tensor\n1\n4")
    refuses("expected a stride, got -1", damaged, "Tensor\n1\n3\n1", "Tensor\n1\n3\n-1")
    refuses("has a torch.CharStorage as its storage", damaged, "ByteStorage", "CharStorage")
    refuses("expected 2000000000 or more bytes", torch.deserialize, string.pack("<i4i4", 2, 2e9))
  end)

  it("says what else a file seems to be", function()
    refuses("is not a .t7 file: it is empty", torch.load, helpers.write(path("f"), ""))
    refuses("looks like zeros", torch.load, helpers.write(path("f"), ("\0"):rep(64)))
    refuses("a web page", torch.load, helpers.write(path("f"), "<!DOCTYPE html>"))
    refuses("gt.io.readNpy", torch.load, fixture("python/f4.npy"))
    refuses("gt.io.readSafetensors", torch.load, fixture("python/all.safetensors"))
    refuses(
      "expected the format binary, ascii, b32 or b64, got text",
      torch.load,
      path("f"),
      "text"
    )
    refuses("got function", torch.load, path("f"), { ["function"] = true })
  end)

  it("reads big-endian files, and text that has passed through Windows", function()
    local object = { "two\nlines ", torch.ByteTensor({ 10, 11 }), torch.Tensor({ 0.5, 2 }) }
    local file = torch.DiskFile(path("big"), "w"):binary():bigEndianEncoding()
    file:writeObject(object)
    file:close()
    local text = torch.serialize(object, "ascii")
    helpers.write(path("windows"), "\239\187\191" .. text:gsub("\n", "\r\n"))
    for _, name in ipairs({ "big", "windows" }) do
      local back = torch.load(path(name))
      assert.same(
        { object[1], { 10, 11 }, { 0.5, 2 } },
        { back[1], back[2]:totable(), back[3]:totable() }
      )
    end
    for from, to in pairs({ [" \n"] = "\n", ["\n"] = " \n", two = "three" }) do
      refuses("An editor may have changed", torch.deserialize, (text:gsub(from, to)))
    end
    refuses("lacks the line feed", torch.deserialize, text:sub(1, -2))
    assert.equal("end", torch.deserialize("2\n3\nend"))
  end)

  it("loads from a pipe", function()
    for _, format in ipairs({ "binary", "ascii" }) do
      torch.save(path("f"), { torch.range(1, 4) }, format)
      local command = ("cat %s | %s -e \"io.write(torch.load('/dev/stdin')[1][4])\""):format(
        path("f"),
        _G.GTRUN
      )
      local pipe <close> = io.popen(command)
      assert.equal(4, tonumber(pipe:read("a")))
    end
  end)

  it("has the storage forms, and the older names", function()
    local bytes = torch.serializeToStorage("foo")
    assert.equal("\2\0\0\0\3\0\0\0foo", bytes:string())
    assert.equal("foo", torch.deserializeFromStorage(bytes))
    local padded = torch.CharTensor(#bytes + 4):fill(9)
    local window = padded:narrow(1, 3, #bytes):copy(torch.CharTensor(bytes))
    assert.equal("foo", torch.deserializeFromStorage(window))
    torch.saveobj(path("f"), { 1 })
    assert.same({ 1 }, torch.loadobj(path("f")))
  end)
end)
