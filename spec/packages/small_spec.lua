describe("argcheck", function()
  local argcheck = require("argcheck")
  local size = { name = "size", type = "number", default = 3, help = "how many" }
  local label = { name = "label", type = "string" }

  it("takes arguments in order or by name, with defaults", function()
    local check = argcheck({ size, label, { name = "again", type = "number", defaulta = "size" } })
    assert.same({ 3, "a", 3 }, { check("a") })
    assert.same({ 3, "a", 5 }, { check(nil, "a", 5) })
    assert.same({ 4, "a", 4 }, { check({ label = "a", size = 4 }) })
  end)

  it("collects a manual only while it records", function()
    local doc = require("argcheck.doc")
    doc("lost")
    doc.record()
    doc("# Title")
    argcheck({ doc = "Names it.@ARGT", label })
    assert.equal("# Title\nNames it.\narguments:\n  label = string", doc.stop())
    assert.error_matches(doc.stop, "call record first")
  end)

  it("packs, and keeps false", function()
    local check = argcheck({
      pack = true,
      { name = "on", type = "boolean", default = true },
      { name = "hook", type = "function", opt = true },
    })
    assert.same({ on = true }, check())
    assert.same({ on = false }, check({ on = false }))
  end)

  it("knows classes, patterns and methods", function()
    require("nn")
    local check =
      argcheck({ { name = "self", type = "nn.Module" }, { name = "x", type = "torch.*Tensor" } })
    local layer, x = nn.ReLU(), torch.IntTensor()
    assert.equal(x, select(2, check(layer, { x = x })))
    assert.is_false(pcall(check, x, x))
  end)

  it("says what is wrong", function()
    local positive = {
      name = "n",
      check = function(n)
        return n > 0
      end,
    }
    local function message(rules, ...)
      return select(2, pcall(argcheck(rules), ...))
    end
    assert.matches(
      "got %(number%).*%[size = number%] +how many %(default 3%)",
      message({ size, label }, 1)
    )
    assert.matches("no argument 'lable'", message({ size, label }, { lable = "a" }))
    assert.matches("'label' cannot be missing", message({ size, label }, {}))
    assert.matches("got %(number%)", message({ positive }, -1))
    assert.is_false((argcheck({ quiet = true, label })(1)))
  end)

  it("overloads, and survives serialisation", function()
    local describe = argcheck({
      label,
      call = function(text)
        return text .. "!"
      end,
    })
    local both = argcheck({
      size,
      overload = describe,
      call = function(n)
        return n + 1
      end,
    })
    both = torch.deserialize(torch.serialize(both))
    assert.same({ "a!", 4 }, { both("a"), both() })
    assert.error_matches(function()
      argcheck({ size, label, overload = describe })
    end, "ambiguous")
  end)
end)

describe("class", function()
  it("inherits methods and metamethods", function()
    local class = require("class")
    local Base = class("SpecBase")
    function Base:__init(n)
      self.n = n
    end
    function Base:__len()
      return self.n
    end
    local object = class("SpecChild", "SpecBase")(4)
    function Base:twice()
      return 2 * self.n
    end
    assert.same({ 4, 8, "SpecChild" }, { #object, object:twice(), class.type(object) })
    assert.is_true(class.istype(object, "SpecBase"))
    assert.is_false(class.istype(Base(1), "SpecChild"))
    assert.is_nil(class.factory("SpecChild").n)
    assert.error_matches(function()
      class("SpecOrphan", "Nothing")
    end, "Nothing, is not the name of a class")
  end)
end)

describe("lua-utf8", function()
  local utf8 = require("lua-utf8")

  it("iterates", function()
    local seen = {}
    for position, code in utf8.next, "aé語" do
      seen[position] = utf8.char(code)
    end
    assert.same({ "a", "é", nil, "語" }, seen)
    assert.is_nil(utf8.next(""))
    assert.same({ 4, 0x8A9E }, { utf8.charpos("aé語", -1) })
  end)

  it("counts in characters where string counts in bytes", function()
    local function widen(text)
      return (text:gsub("b", "é"):gsub("c", "語"))
    end
    for first = -5, 5 do
      for last = -5, 5 do
        assert.equal(widen(("abc"):sub(first, last)), utf8.sub("aé語", first, last))
      end
    end
    assert.same({ "語éa", "a-é", "a語", 0xE9, "é語%1" }, {
      utf8.reverse("aé語"),
      utf8.insert("aé", 2, "-"),
      utf8.remove("aé語", 2, 2),
      utf8.byte("aé", 2),
      utf8.escape("%233%x{8A9E}%%1"),
    })
  end)

  it("matches as string does, with wide characters in the place of narrow ones", function()
    local function widen(value)
      return type(value) == "string" and (value:gsub("q", "é"):gsub("z", "ж"):gsub("Q", "É"))
        or value
    end
    local function agree(name, ...)
      local arguments, expected = table.pack(...), { string[name](...) }
      for _, list in ipairs({ arguments, expected }) do
        for i, value in ipairs(list) do
          list[i] = widen(value)
        end
      end
      assert.same(expected, { utf8[name](table.unpack(arguments, 1, arguments.n)) })
    end
    for _, text in ipairs({ "", "q", "aqz Qq, (z(q)z) 12 qq]-^" }) do
      for pattern in
        ([[
          q . .- .* q+ z?q %a+ %A %u%l %w*%s %p %d+$ ^a ^%l+ ^$ [qz]+ [^qz%s]+ [a-c] []q] [q-] %b()
          %bqz %f[%a]%a %f[%A] (q)%1 ()q() ((.)(z)) (.-), q$z %^ .-$
        ]]):gmatch("%S+")
      do
        for _, start in ipairs({ 1, 3, -4, 99 }) do
          agree("find", text, pattern, start)
          agree("match", text, pattern, start)
        end
        agree("find", text, pattern, 1, true)
        agree("gsub", text, pattern, "<%0%%%1>")
        agree("gsub", text, pattern, "z", 2)
      end
    end
    local words = {}
    for word, place in utf8.gmatch("été, 語 ^", "(%a+)()") do
      words[word] = place
    end
    assert.same({ ["été"] = 4, ["語"] = 7 }, words)
    assert.same({ "eté", 3 }, { utf8.gsub("étÉ", ".", { ["é"] = "e", ["É"] = "é" }) })
    assert.equal("ÉTÉ ж", (utf8.gsub("été ж", "%a%a+", utf8.upper)))
    assert.equal("бв", utf8.match("абвг", "[б-в]+"))
    assert.equal("a_b", (utf8.gsub("a\u{A0}b", "%s", "_")))
  end)

  it("names the fault in a pattern", function()
    for pattern, fault in pairs({
      ["[é"] = "missing ']'",
      ["(é"] = "missing ')'",
      ["é)"] = "missing '('",
      ["é%"] = "after '%'",
      ["%bé"] = "after '%b'",
      ["%fé"] = "after '%f'",
      ["(%1)"] = "not a finished capture",
    }) do
      require("spec.support.refuses")(fault, utf8.find, "é", pattern)
    end
  end)

  it("knows case and width", function()
    assert.same(
      { "éж1", "ÉЖ1", 0xC9 },
      { utf8.lower("ÉЖ1"), utf8.upper("éж1"), utf8.upper(0xE9) }
    )
    assert.same({ 0, -1, 1 }, {
      utf8.ncasecmp("ΣΑΣ", "σας"),
      utf8.ncasecmp("é", "Éa"),
      utf8.ncasecmp("Ж", "é"),
    })
    assert.equal(4, utf8.width("a語e\u{301}"))
    assert.same({ 2, 2, 2 }, { utf8.widthindex("a語e", 3) })
  end)

  it("refuses text that is not UTF-8", function()
    for _, text in ipairs({ "a\xE9b", "a\x80b" }) do
      assert.error_matches(function()
        utf8.next(text, 1)
      end, "byte 2")
    end
  end)
end)

describe("cjson", function()
  if not package.searchpath("cjson", package.cpath) then
    return pending("needs lua-cjson")
  end

  it("decodes whole numbers as integers", function()
    local cjson = require("cjson")
    for _, module in ipairs({ cjson, cjson.new(), (require("cjson.safe")) }) do
      local value = module.decode('{"a": [1, 2.5, 1e300, null, false]}').a
      assert.same(
        { "integer", "float", "float" },
        { math.type(value[1]), math.type(value[2]), math.type(value[3]) }
      )
      assert.equal("[1,2.5,1e+300,null,false]", module.encode(value))
    end
    local _, message = pcall(cjson.decode, "{")
    assert.matches("small_spec.lua:%d+: cjson.decode: Expected", message)
    assert.matches("Expected", select(2, require("cjson.safe").decode("{")))
  end)
end)

describe("dok", function()
  local dok = require("dok")
  local function size(...)
    local width = { arg = "width", type = "number", help = "in pixels", req = true }
    local flag = { arg = "flag", default = true }
    return select(
      2,
      dok.unpack({ ... }, "size", nil, width, { arg = "height", defaulta = "width" }, flag)
    )
  end

  it("reads arguments in order or by name", function()
    assert.same({ 1, 1, true }, { size(1) })
    assert.same({ 1, 2, false }, { size({ flag = false, width = 1, height = 2 }) })
    assert.error_matches(
      size,
      "the argument 'width' is missing.*width: number +in pixels %(required%)"
    )
  end)
end)

describe("nnx", function()
  it("brings nn", function()
    local script = "require 'nnx' print(nn.SpatialContrastiveNormalization(1) ~= nil)"
    local support = require("spec.support")
    assert.equal("true\n", (support.gtrun("-e " .. support.quote(script))))
  end)
end)
