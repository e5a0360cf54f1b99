local source = require("gtrun.launcher.source")

local function run(code)
  local scope = { x = 2.0, t = { 3.0, f = math.abs }, setmetatable = setmetatable, type = type }
  return assert(source.load(code, "=case", "t", scope))(4.0, 5.0)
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
    assert.equal("case:3: attempt to concatenate a nil value (t.name)", problem)
    assert.same({ load("return x .. ", "=a") }, { source.load("return x .. ", "=a") })
  end)

  it("leaves compiled chunks alone", function()
    assert.equal("..", source.load(string.dump(load("return '..'")))())
  end)
end)
