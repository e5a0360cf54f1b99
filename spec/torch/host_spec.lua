describe("a mapped storage", function()
  local name

  local function contents()
    local file <close> = assert(io.open(name, "rb"))
    return file:read("a")
  end

  before_each(function()
    name = os.tmpname()
    local file <close> = assert(io.open(name, "wb"))
    file:write("abcde")
  end)

  after_each(function()
    os.remove(name)
  end)

  it("reads the file and keeps its writes to itself", function()
    local storage = torch.CharStorage(name)
    assert.equal("abcde", storage:string())
    assert.equal("*****", storage:fill(42):string())
    assert.equal("abcde", contents())
    assert.equal(2, #torch.ShortStorage(name))
  end)

  it("lengthens and writes a shared file", function()
    torch.ByteTensor(torch.ByteStorage(name, true, 7)):narrow(1, 5, 3):fill(42)
    assert.equal("abcd***", contents())
  end)

  it("names what is wrong", function()
    for pattern, arguments in pairs({
      ["expected 2 elements in .* which holds 1"] = { name, false, 2 },
      ["No such file"] = { name .. ".absent" },
      ["not a regular file"] = { name:match("^(.*/)") },
    }) do
      assert.error_matches(function()
        torch.IntStorage(table.unpack(arguments))
      end, pattern)
    end
    assert.error_matches(function()
      torch.ByteStorage(name):resize(9)
    end, "resize")
  end)
end)

describe("torch", function()
  it("keeps a retained tensor until it is taken back", function()
    local function leave()
      local x = torch.Tensor({ 1, 2 })
      x:retain()
      return torch.pointer(x)
    end
    local pointer = leave()
    collectgarbage()
    local x = torch.pushudata(pointer, "torch.DoubleTensor")
    assert.same({ 1, 2 }, x:totable())
    assert.error_matches(function()
      torch.pushudata(pointer, "torch.DoubleTensor")
    end, "has retained")
    assert.error_matches(function()
      x:storage():free()
    end, "was retained")
  end)

  it("identifies classes", function()
    assert.equal(torch.typename2id("torch.IntTensor"), torch.id(torch.IntTensor()))
    assert.not_equal(torch.id(torch.IntTensor()), torch.id(torch.IntStorage()))
    assert.is_nil(torch.id({}))
    assert.is_nil(torch.typename2id("no.Such"))
  end)

  it("finds the files of a package", function()
    assert.matches("/sys$", torch.packageLuaPath("sys"))
    assert.equal(require("sys.colors"), torch.include("sys", "colors.lua"))
  end)
end)
