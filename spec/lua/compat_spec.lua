require("gt.compat")()

describe("Lua 5.1 compatibility", function()
  it("restores the removed names", function()
    assert.same({ 1, 2 }, { unpack({ 1, 2 }) })
    assert.same({ 8, 3, 1 }, { math.pow(2, 3), math.log10(1000), math.mod(7, 3) })
    assert.same({ 0.75, 4, 12 }, { (math.frexp(12)), select(2, math.frexp(12)), math.ldexp(3, 2) })
    assert.same({ 2, 7 }, { table.getn({ 1, 2 }), table.maxn({ [7] = true }) })
    assert.equal(3, loadstring("return 1 + 2")())
  end)

  it("has module and package.seeall", function()
    finally(function()
      _G.outer, package.loaded["outer.inner"] = nil, nil
    end)
    load("module(..., package.seeall) function twice(x) return tonumber(x) * 2 end")("outer.inner")
    local inner = require("outer.inner")
    assert.same({ 6, "outer.inner", "outer." }, { inner.twice("3"), inner._NAME, inner._PACKAGE })
    assert.equal(inner, _G.outer.inner)
    assert.is_nil(_G.twice)
    assert.error_matches(load("module('print')"), "taken by a function")
  end)

  it("lets % stand before any character of a replacement", function()
    assert.same({ "a.%b5", 1 }, { ("a-5"):gsub("(-)", "%.%%%b") })
    assert.equal("5 [a]", (("N a"):gsub("N", 10 / 2):gsub("(%l)", "%[%1%]")))
    require("spec.support.refuses")("bad argument #1 to 'gsub'", function()
      local _ = string.gsub(nil, "a", "b")
    end)
  end)

  it("removes nothing from outside a list", function()
    local list = { "a", "b", "c" }
    assert.same({}, { table.remove(list, 7), table.remove(list, -1), table.remove({}) })
    assert.same({ "a", "c" }, { table.remove(list, 1.5), table.remove(list) })
    assert.same({ "b" }, list)
  end)

  it("takes a fraction as a seed", function()
    local function first(seed)
      math.randomseed(seed)
      return math.random()
    end
    assert.equal(first(0.25), first(0.25))
    assert.not_equal(first(0.25), first(0.5))
    assert.equal(first(3), first(3.0))
  end)

  it("changes the environment of one function only", function()
    local first, second = load("return function() return x end, function() return x end")()
    local environment = { x = 5 }
    assert.equal(first, setfenv(first, environment))
    assert.same({ 5 }, { first(), second() })
    assert.equal(environment, getfenv(first))
    assert.equal(6, load("setfenv(1, { x = 6 }) return x")())
  end)

  it("truncates for %d, and takes numeric strings", function()
    assert.equal(
      "2 -2 007 12 ff 50%",
      ("%d %d %03d %i %x %d%%"):format(2.9, -2.9, "7.5", "12", 255.5, 50)
    )
    assert.equal(
      "  inf nan 1 100000000000000000000",
      ("%5d %d %d %d"):format(1 / 0, 0 / 0, 1.5, 1e20)
    )
    assert.equal("9007199254740993", ("%d"):format(9007199254740993))
  end)

  it("ignores flags that mean nothing for %s", function()
    assert.equal("   ab|ab   |nil", ("%+5s|%-05s|%s"):format("ab", "ab", nil))
  end)

  it("writes whole floats bare", function()
    assert.same(
      { "5", "0.5", "1e+100", "nan" },
      { tostring(5.0), tostring(0.5), tostring(1e100), tostring(0 / 0) }
    )
    assert.equal("5 5.0", ("%s %.1f"):format(10 / 2, 10 / 2))
    assert.equal("5x2.5xa", table.concat({ 10 / 2, 2.5, "a" }, "x"))
    local file = io.tmpfile()
    file:write(10 / 2):seek("set")
    assert.equal("5", file:read("a"))
    file:close()
  end)

  it("truncates positions and counts", function()
    assert.same(
      { "bc", "aa", 3 },
      { ("abcd"):sub(2.5, "3.9"), ("a"):rep(5 / 2), math.random(3.2, 3.9) }
    )
  end)

  it("gives LuaJIT's answers about numbers", function()
    assert.same({ math.huge, -math.huge }, { tonumber("inf"), tonumber(" -Infinity ") })
    assert.equal("nan", tostring(tonumber("NaN")))
    assert.same({}, { tonumber("info"), tonumber("nan\0"), tonumber("in") })
    assert.same({ 31, 16, 1.5 }, { tonumber("0x1f", 16), tonumber(10, 16), tonumber("1.5", 10) })
    assert.same({ 1, 10, 3 }, { math.random(0), math.max("10", 2), math.min("3", "20") })
    assert.same({ 1 }, { unpack({ 1, 2, 3 }, 1, 3 / 2) })
    assert.same({ 97, "A", 1 }, { ("ab"):byte(1.9), string.char(65.7), string.len(10 / 2) })
    assert.equal("e5 n", (("e$n n"):gsub("%$(%w+)", { n = 10 / 2 })))
    assert.equal("2b", (("ab"):gsub(".", function(c)
      return c == "a" and 4 / 2
    end)))
    assert.equal("nan 1 2 nan", ("%f %#d %+x %s"):format(0 / 0, 1, 2, math.fmod(5, 0)))
    assert.equal(
      "-0 -7 " .. ("%d"):format(math.mininteger),
      -0.0 .. " " .. -7.0 .. " " .. math.mininteger
    )
  end)

  it("inserts past the end of a list", function()
    local list = { "a" }
    table.insert(list, "c")
    table.insert(list, 2.5, "b")
    table.insert(list, 6, "f")
    assert.same({ "a", "b", "c", [6] = "f" }, list)
  end)

  it("blames the script's line for a bad argument", function()
    for code, message in pairs({
      ["string.format('%d', 'many')"] = "bad argument #2 to 'format'",
      ["string.sub('abc', {})"] = "bad argument #2 to 'sub'",
      ["math.random(2, 1)"] = "bad argument #%d to 'random'",
      ["table.insert(nil, 1)"] = "bad argument #1 to 'insert'",
      ["table.concat({ {} })"] = "invalid value",
      ["setfenv(99, {})"] = "setfenv: expected a function or a stack level, got 99",
    }) do
      assert.matches("^script:1: " .. message, select(2, pcall(load(code, "=script"))))
    end
  end)

  it("has LuaJIT's bit library", function()
    assert.equal(require("bit"), bit)
    assert.same({ -1, 1, -1 }, { bit.tobit(0xffffffff), bit.tobit(2 ^ 40 + 1), bit.bnot(0) })
    assert.same({ 8, 15, 6 }, { bit.band(12, 10, 255), bit.bor(1, 2, 4, 8), bit.bxor(12, 10) })
    assert.same(
      { 256, 16777215, -1 },
      { bit.lshift(1, 40), bit.rshift(-256, 8), bit.arshift(-256, 8) }
    )
    assert.same({ 0x45678123, 0x67812345 }, { bit.rol(0x12345678, 12), bit.ror(0x12345678, 12) })
    assert.same({ "78563412", "FFFF" }, { bit.tohex(bit.bswap(0x12345678)), bit.tohex(-1, -4) })
    assert.error_matches(function()
      bit.band({})
    end, "expected a finite number, got table")
  end)
end)
