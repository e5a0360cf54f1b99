local formats = require("gt").io
local helpers = require("spec.io.helpers")
local support = require("spec.support")

local refuses = helpers.refuses

local function fixture(name)
  return helpers.fixture("python/" .. name)
end

-- What python/make.py wrote: the class to expect, and the last of six elements.
local ARRAYS = {
  u1 = { "Byte", 255 },
  i1 = { "Char", -128 },
  i2 = { "Short", -32768 },
  i4 = { "Int", -(1 << 31) },
  i8 = { "Long", math.mininteger },
  f2 = { "Half", -65504 },
  f4 = { "Float", -(2 - 2 ^ -23) * 2 ^ 127 },
  f8 = { "Double", -(2 - 2 ^ -52) * 2 ^ 1023 },
  u2 = { "Int", 65535 },
  u4 = { "Long", (1 << 32) - 1 },
  u8 = { "Long", math.maxinteger },
}

local function assertArrays(get)
  for code, expected in pairs(ARRAYS) do
    assert.equal("torch." .. expected[1] .. "Tensor", get(code):type())
    assert.same({ { 1, 2, 3 }, { 4, 5, expected[2] } }, get(code):totable())
  end
  assert.same({ { 0, 0, 0 }, { 1, 1, 1 } }, get("b1"):totable())
  assert.same({ 2.5 }, get("scalar"):totable())
  assert.same({ 0, "torch.FloatTensor" }, { get("empty"):dim(), get("empty"):type() })
end

describe("Python's formats", function()
  local path = helpers.folder()

  it("reads what NumPy wrote", function()
    assertArrays(function(name)
      return formats.readNpy(fixture(name .. ".npy"))
    end)
    assert.all_close(torch.range(1, 6):view(2, 3), formats.readNpy(fixture("big_endian.npy")))
    assert.all_close(torch.range(1, 6):view(2, 3), formats.readNpy(fixture("version3.npy")))
    local fortran = formats.readNpy(fixture("fortran.npy"))
    assert.all_close(torch.range(1, 12):view(2, 3, 2), fortran)
    assert.is_true(fortran:isContiguous())
  end)

  it("writes the bytes that NumPy writes", function()
    for code in ("u1 i1 i2 i4 i8 f2 f4 f8"):gmatch("%S+") do
      formats.writeNpy(path("f"), formats.readNpy(fixture(code .. ".npy")))
      assert.equal(helpers.read(fixture(code .. ".npy")), helpers.read(path("f")))
    end
  end)

  it("reads what the safetensors library wrote", function()
    local tensors, metadata = formats.readSafetensors(fixture("all.safetensors"))
    assertArrays(function(name)
      return tensors[name]
    end)
    assert.equal("torch.BFloat16Tensor", tensors.bf16:type())
    assert.all_close(tensors['na\u{ef}ve "name"'], tensors.bf16)
    assert.same({ format = "np", note = "two\nlines" }, metadata)
  end)

  it("writes safetensors aligned, and the same each time", function()
    local tensors = { a = torch.ByteTensor({ 7 }), n = torch.IntTensor({ { 1, 2 } }) }
    formats.writeSafetensors(path("f"), tensors, { k = "v" })
    local header = '{"__metadata__":{"k":"v"},"n":{"dtype":"I32","shape":[1,2],"data_offsets":[0,8]},'
      .. '"a":{"dtype":"U8","shape":[1],"data_offsets":[8,9]}}   '
    assert.equal(string.pack("<s8i4i4B", header, 1, 2, 7), helpers.read(path("f")))
    formats.writeSafetensors(path("f"), {})
    assert.same({ {}, {} }, { formats.readSafetensors(path("f")) })
  end)

  for _, target in ipairs(support.targets("all")) do
    it("writes a strided and an empty " .. target.name, function()
      local tensor = target.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }):t():narrow(1, 2, 2)
      formats.writeSafetensors(path("f"), { x = tensor, none = tensor.new() })
      local back = formats.readSafetensors(path("f"))
      assert.same({ "torch." .. target.kind .. "Tensor", 0 }, { back.x:type(), back.none:dim() })
      assert.all_close({ { 2, 5 }, { 3, 6 } }, back.x)
      if target.kind == "BFloat16" then
        refuses("NumPy has no bfloat16", formats.writeNpy, path("f"), tensor)
      else
        formats.writeNpy(path("f"), tensor)
        assert.all_close(back.x, formats.readNpy(path("f")))
      end
    end)
  end

  it("writes large strided tensors in pieces", function()
    local tall = torch.range(1, 24e5):view(-1, 2)
    for _, tensor in ipairs({ tall:t(), tall:view(2, -1):t() }) do
      formats.writeNpy(path("f"), tensor)
      assert.is_true(tensor:equal(formats.readNpy(path("f"))))
    end
  end)

  local function edited(from, to)
    return formats.readNpy(
      helpers.write(path("f"), (helpers.read(fixture("f8.npy")):gsub(from, to)))
    )
  end

  it("says what is wrong with a .npy file", function()
    local read = formats.readNpy
    refuses("elements of type 'c8'", read, fixture("complex.npy"))
    refuses("records with named fields", read, fixture("records.npy"))
    refuses("too large for a torch.LongTensor", read, fixture("too_large.npy"))
    refuses("looks like a .t7 file", read, helpers.fixture("t7/views.t7"))
    refuses("expected 48000000 or more bytes", edited, "%(2, 3%), }      ", "(2, 3000000), }")
    refuses("not a whole number", edited, "%(2, 3%)", "(2,-3)")
    refuses("damaged header", edited, "False", "false")
  end)

  it("says what is wrong with a safetensors file", function()
    local function read(header, data)
      return formats.readSafetensors(helpers.write(path("f"), string.pack("<s8", header) .. data))
    end
    local function entry(dtype, shape, range)
      return ('{"x":{"dtype":"%s","shape":[%s],"data_offsets":[%s]}}'):format(dtype, shape, range)
    end
    refuses("'x' of type F8_E4M3", read, entry("F8_E4M3", "1", "0,1"), "a")
    refuses("gives 'x' 3 bytes; its shape needs 4", read, entry("F32", "1", "0,3"), "abc")
    refuses("has 'x' at offset 1 of its data; expected 0", read, entry("U8", "1", "1,2"), "ab")
    refuses("more than the 1 bytes", read, entry("U8", "1", "0,1"), "ab")
    refuses("is truncated", read, entry("U8", "4000000000000", "0,4000000000000"), "ab")
    refuses("not a whole number", read, entry("U8", "null", "0,1"), "a")
    refuses("too large", read, entry("U8", "4294967296,4294967296", "0,0"), "")
    refuses("not one JSON object", read, '{"x":' .. ("["):rep(3e5), "")
    refuses("does not map strings to strings", read, '{"__metadata__":{"a":1}}', "")
    refuses(
      "expected a tensor as 'x', got a number",
      formats.writeSafetensors,
      path("f"),
      { x = 1 }
    )
    refuses("expected names in UTF-8", formats.writeSafetensors, path("f"), { torch.ones(1) })
  end)
end)
