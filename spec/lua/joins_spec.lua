local joins = require("gtrun.luajit.joins")
local support = require("spec.support")

local function run(code)
  local scope = { x = 2.0, t = { 3.0, f = math.abs }, setmetatable = setmetatable, type = type }
  return assert(joins.load(code, "=case", "t", scope))(4.0, 5.0)
end

describe("a script's ..", function()
  for _, case in ipairs({
    { "return x .. x", "22" },
    { "return-x^2 .. #t .. x*3//1%4+1", "-413" },
    { "return 1e2 .. 0x1p+1 .. 1e-1 .. .5 .. 0xe+1.0", "10020.10.515" },
    { "return t[1] .. t.f(-x) .. ('a'):len() / 1 .. t.f'6.0'", "3216" },
    { "return ... .. ...", "44" },
    { "return ({ a = x .. '', [x .. ''] = 1 })['2'] .. ({ x .. t[1] })[1]", "123" },
    { "return x .. '' == '2' and x .. 1 or x .. 0", "21" },
    { "local a = x local b = a .. a t[2] = b .. a; return t[2]", "222" },
    { "t.f(x)x = x .. x x = x .. 1.0 return x", "221" },
    { "return (function(a) return a .. a end)(x) .. x", "222" },
    { "do goto on ::on:: x = x .. '' ::off:: end return x", "2" },
    { "return x -- ' ..\n .. --[==[ ]] \" ]==] x --", "22" },
    { [=[return "\\" .. x .. '\'..x' .. [[ .. x]] .. x]=], "\\2'..x .. x2" },
    { "return 1e15 .. ' ' .. 2.5 .. ' ' .. 1 / 0 .. ' ' .. 2 ^ 40", "1e+15 2.5 inf 1099511627776" },
    { "return setmetatable({}, { __concat = function(_, b) return type(b) end }) .. x", "number" },
    { "return x .. 1.0 < x .. 2 and x .. 'a'", "2a" },
  }) do
    it("gives " .. case[2] .. " for " .. case[1]:gsub("\n", " "), function()
      assert.equal(case[2], run(case[1]))
    end)
  end

  it("keeps lines, and names a missing value", function()
    local _, problem = pcall(run, "local a = x .. [[\n]]\nreturn a .. t.name")
    assert.equal("case:3: attempt to concatenate a nil value (field 'name')", problem)
    assert.same({ load("return x .. ", "=a") }, { joins.load("return x .. ", "=a") })
  end)

  it("means what it means to stock Lua wherever no whole float is written", function()
    local code = [=[
      local function show(...) print(pcall(...)) end
      local m, t, up = 5, { 1, { false } }
      local o = setmetatable({}, { __concat = function(a, b) return math.type(b) or type(b) end })
      print("v=" .. ~m + 1 .. "!", 1 | (m .. m):len() ~ 4)
      print(o .. up, o .. false, o .. 2.0, 1 .. o .. 2 .. 3)
      local s = m .. "x"
      (print)(s)
      s = o .. {}
      (print)(s)
      print(o .. function() if m then return m .. m end end, m .. ("a"):byte(1, -1) .. t[1])
      local yielding = setmetatable({}, { __concat = coroutine.yield })
      print(select(2, coroutine.wrap(function() return yielding .. m end)()))
      show(function() return m .. setmetatable({}, { __concat = function() error("mine", 2) end }) end)
      show(function() return m .. up end)
      show(function(a) return (a) .. up end)
      show(function() return m ..
        absent .. m
        .. "x" end)
      show(function() return m .. t[2] end)
      show(function() return m .. t[2][m - 4] end)
      show(function() return m .. t["a"] end)
      show(function() return m .. not t.a end)
      show(function() return io.stdout .. m end)
      print(load(string.dump(function(a) return type(a) .. a end))("a"))
      do local print, _ENV = print, nil print(m .. m) end
      getmetatable("").__index = function(text, i) return string.sub(text, i, i) end
      print(("abc")[1] .. ("abc")[2])
      debug.setmetatable("", nil)
      print(m .. s)
    ]=]
    code = support.quote(code)
    local stock <close> = assert(io.popen("lua5.4 -e " .. code .. " 2>&1"))
    assert.same({ stock:read("a"), 0 }, { support.gtrun("-e " .. code) })
  end)

  it("is the same in text given to load", function()
    local pieces = { "return 'n' .", ". 10 / ", 2 }
    assert.equal("n5", loadstring("return 'n' .. 10 / 2")())
    assert.equal(
      "n5",
      load(function()
        return table.remove(pieces, 1)
      end)()
    )
  end)

  it("runs in a saved function where the launcher is absent", function()
    local name, load, find = os.tmpname(), load, require("gtrun.luajit.originals").string.find
    finally(function()
      os.remove(name)
    end)
    torch.save(name, {
      function(n)
        return load("return 'n'")() .. n / 2 .. find("ab", "b")
      end,
      -- As gtrun 0.1.0 rewrote it.
      load("return 'n' .. ('n'):__operand(... / 2)"),
    })
    local code = ([[
      local saved = require("torch").load(%q, { functions = true })
      io.write(saved[1](10), " ", saved[2](10))
    ]]):format(name)
    local worker = require("threads").Threads(1)
    worker:addjob(function()
      return torch.load(name, { functions = true })[2](4)
    end, function(text)
      assert.equal("n2", text)
    end)
    worker:terminate()
    assert.equal("n52 n5", (require("spec.embed.shell").stockLua(code)))
  end)

  it("leaves compiled chunks alone", function()
    assert.equal("..", joins.load(string.dump(load("return '..'")))())
  end)
end)
