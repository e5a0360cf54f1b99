local refuses = require("spec.support.refuses")
local support = require("spec.support")

local L = torch.LongStorage

local function geometry(t)
  return { t:size():totable(), t:stride():totable(), t:storageOffset() }
end

describe("a tensor", function()
  for _, target in ipairs(support.targets("all")) do
    local new = torch.getmetatable(target.type).new

    it("is made from sizes, tables, tensors and storages as a " .. target.name, function()
      assert.same({ { 2, 3 }, { 3, 1 }, 1 }, geometry(new(2, 3)))
      assert.same({ { 2, 3 }, { 1, 2 }, 1 }, geometry(new(L({ 2, 3 }), L({ 1, 2 }))))
      local t = new({ { 1, 2, 3 }, { 4, 5, 6 } })
      assert.equal(target.type, t:type())
      assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, t:totable())
      assert.is_true(new(t):isSetTo(t))
      assert.same({ 1, 2, 3, 4, 5, 6 }, new(t:storage()):totable())
      assert.same({ { 2, 3 }, { 4, 5 } }, new(t:storage(), 2, L({ 2, 2 })):totable())
      assert.same({ { 2, 4 }, { 3, 5 } }, new(t:storage(), 2, 2, 1, 2, 2):totable())
      assert.equal(target.floating and "float" or "integer", math.type(t[1][1]))
    end)

    it("is empty with no sizes, a size of 0 or an empty table as a " .. target.name, function()
      for _, t in ipairs({ new(), new(0), new({}), new(3):set(), new(3):resize(0) }) do
        assert.same({ 0, 0, {} }, { t:dim(), t:nElement(), t:totable() })
      end
    end)

    it("keeps its elements as it grows and shrinks as a " .. target.name, function()
      local t = new({ 1, 2, 3, 4 })
      local storage, view = t:storage(), t:narrow(1, 3, 2)
      assert.same({ { 1, 2 } }, t:resize(1, 2):totable())
      assert.same({ 1, 2, 3, 4 }, t:resize(100, 4)[1]:totable())
      assert.is_true(rawequal(storage, t:storage()))
      assert.equal(400, #storage)
      t:fill(9)
      assert.same({ 9, 9 }, view:totable())
    end)
  end

  it("truncates fractional sizes, and reads numbers from strings", function()
    assert.same({ 3, 2 }, torch.Tensor(7 / 2, "2"):size():totable())
    assert.same({ 1.5, 2 }, torch.Tensor({ "1.5", "2" }):totable())
  end)

  it("takes a LongStorage as sizes, unless it is a LongTensor", function()
    assert.same({ 2, 3 }, torch.IntTensor(L({ 2, 3 })):size():totable())
    assert.same({ 2, 3 }, torch.LongTensor(L({ 2, 3 })):totable())
  end)

  it("holds all 64 bits of an integer", function()
    assert.equal(math.maxinteger - 1, torch.LongTensor({ math.maxinteger }):add(-1)[1])
  end)

  it("is itself when converted to its own class, and otherwise a copy", function()
    local t = torch.FloatTensor({ 1.5, -2.5 })
    assert.is_true(
      rawequal(t, t:float()) and rawequal(t, t:typeAs(t)) and rawequal(t, t:contiguous())
    )
    assert.same({ 1, -2 }, t:int():totable())
    assert.equal("torch.CudaHalfTensor", t:cudaHalf():type())
    t:double():zero()
    t:clone():zero()
    assert.same({ 1.5, -2.5 }, t:totable())
  end)

  it("has the default class when nothing says otherwise", function()
    torch.setdefaulttensortype("torch.FloatTensor")
    local made = {
      torch.Tensor(1),
      torch.zeros(1),
      torch.rand(1),
      torch.range(1, 2),
      torch.IntTensor(1):real(),
    }
    torch.setdefaulttensortype("torch.DoubleTensor")
    for _, t in ipairs(made) do
      assert.equal("torch.FloatTensor", t:type())
    end
  end)

  it("is refused for a reason that the message gives", function()
    local new, t = torch.DoubleTensor.new, torch.Tensor(2, 3)
    refuses("sizes must not be negative, got 2x-1", new, 2, -1)
    refuses("too large to address", new, 1 << 40, 1 << 40)
    refuses("out of memory on the CPU: asked for 8.00 PiB", new, 1 << 50)
    refuses("at most 12 dimensions, got 13", new, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
    refuses("nan is not usable as a size", new, 0 / 0)
    refuses("ragged: expected 2 items in dimension 2, got 1", new, { { 1, 2 }, { 3 } })
    refuses("ragged: expected 0 items in dimension 2, got 1", new, { {}, { 3 } })
    refuses("expected a number as item 2 of a row, got a boolean", new, { 1, true })
    refuses("expected a torch.DoubleTensor, got a torch.FloatTensor", new, torch.FloatTensor(1))
    refuses("offset 9 is out of range 1 to 6", new, t:storage(), 9)
    refuses("expected the name of a tensor class, got torch.Float", t.type, t, "torch.Float")
    refuses("float: expected a tensor, got nil", t.float)
    refuses("out of memory", t.resize, t, 1 << 50)
    assert.same({ { 2, 3 }, { 3, 1 }, 1 }, geometry(t))
  end)
end)

describe("a storage", function()
  for _, target in ipairs(support.targets("all")) do
    it("is indexed, filled, copied and resized under a " .. target.name, function()
      local new = torch.getmetatable((target.type:gsub("Tensor$", "Storage"))).new
      local storage = new({ 1, 2, 3 })
      storage[2] = 7
      assert.same({ 3, 3, 7 }, { #storage, storage:size(), storage[2] })
      assert.same({ 1, 7 }, storage:resize(50):resize(2):totable())
      assert.same({ 5, 6 }, storage:copy(torch.IntStorage({ 5, 6 })):totable())
      new(storage, 2, 1):fill(4)
      assert.same({ 5, 4 }, storage:totable())
      assert.equal(0, #new())
    end)
  end

  it("is one object for as long as it lives", function()
    local t = torch.Tensor(4)
    local seen = { [t:storage()] = true }
    collectgarbage()
    assert.is_true(seen[t:view(2, 2):storage()])
    assert.is_false(t:storage() == t:clone():storage())
  end)

  it("converts to and from a string of bytes", function()
    assert.same({ 97, 0, 255 }, torch.ByteStorage():string("a\0\255"):totable())
    assert.equal("hi", torch.CharStorage({ 104, 105 }):string())
  end)

  it("stops the tensors that reach past it once it has shrunk", function()
    local t = torch.ones(4)
    t:storage():resize(2)
    refuses("past the end of its storage, which has 2 elements", t.sum, t)
    refuses("past the end of its storage", t.__index, t, 3)
    refuses("past the end of its storage", t.__newindex, t, 3, 0)
    assert.equal(1, t[2])
  end)

  it("is refused for a reason that the message gives", function()
    local storage = L(3)
    refuses("index 4 is out of range 1 to 3", storage.__index, storage, 4)
    refuses("index 0 is out of range 1 to 3", storage.__newindex, storage, 0, 1)
    refuses("cannot have -1 elements", storage.resize, storage, -1)
    refuses("expected 3 elements (3), got 2", storage.copy, storage, L(2))
    refuses("3 elements from 2 are out of range 1 to 3", storage.new, storage, 2, 3)
    refuses("cannot be resized", storage.resize, L(storage, 2), 9)
    assert.has_error(function()
      L(3, 4)
    end)
  end)
end)

describe("a class name as the last argument", function()
  it("gives the class of a result that no tensor decides", function()
    for name, arguments in pairs({
      zeros = { 2, 3 },
      ones = { torch.LongStorage({ 2 }) },
      eye = { 2 },
      range = { 1, 5, 2 },
      linspace = { 0, 1, 3 },
      randperm = { 4 },
      randn = { 3 },
    }) do
      torch.manualSeed(1)
      local expected = torch[name](table.unpack(arguments))
      table.insert(arguments, "torch.FloatTensor")
      torch.manualSeed(1)
      local result = torch[name](table.unpack(arguments))
      assert.equal("torch.FloatTensor", result:type())
      assert.all_close(expected, result, 1e-6)
    end
    assert.equal("torch.CudaLongTensor", torch.range(1, 3, "torch.CudaLongTensor"):type())
  end)

  it("is refused if it names no class, or beside a tensor", function()
    assert.error_matches(function()
      torch.zeros(2, "float")
    end, "invalid arguments")
    assert.error_matches(function()
      torch.abs(torch.ones(2), "torch.FloatTensor")
    end, "invalid arguments")
  end)
end)

describe("a tensor or storage class", function()
  it("knows the size of an element without an object", function()
    assert.equal(2, torch.ShortStorage.elementSize())
    assert.equal(8, torch.LongTensor.elementSize())
    assert.equal(4, torch.FloatStorage(3):elementSize())
  end)
end)
