local helpers = require("spec.io.helpers")
local support = require("spec.support")

local function copy(object)
  return torch.deserialize(torch.serialize(object))
end

describe("saved functions", function()
  local path = helpers.folder()

  local function loading(...)
    local arguments, object = { ... }, nil
    local said, problem = helpers.capture(function()
      object = torch.load(table.unpack(arguments))
    end)
    return object, problem or said
  end

  it("keep shared upvalues shared, apart from the originals", function()
    local count, unset = 10, nil
    local function factorial(n)
      return n > 1 and n * factorial(n - 1) or 1
    end
    local back = copy({
      factorial = factorial,
      same = factorial,
      add = function()
        count, unset = count + 1, "set"
      end,
      get = function()
        return count, unset
      end,
    })
    back.add()
    assert.same({ 11, "set" }, { back.get() })
    assert.same({ 10, 120 }, { count, back.factorial(5) })
    assert.equal(back.factorial, back.same)
  end)

  it("see the globals, or a plain environment of their own, and keep their source", function()
    assert.equal(math.pi, copy(load("return math.pi"))())
    assert.equal(4, copy(load("return x", "=own", "t", { x = 4 }))())
    helpers.refuses("job.lua:2: here", copy(load("\nerror('here')", "@job.lua")))
  end)

  it("find packages, classes and C functions again by name", function()
    local nn, floor, cat = require("nn"), math.floor, torch.cat
    local Linear, class = nn.Linear, torch.getmetatable("nn.Linear")
    local found = { copy(function()
      return nn, floor, cat, Linear, class
    end)() }
    for i, original in ipairs({ nn, floor, cat, Linear, class }) do
      assert.is_true(rawequal(original, found[i]))
    end
  end)

  it("include those of the libraries", function()
    local layer, input = require("nn").Linear(2, 3), torch.ones(2)
    layer.updateOutput = layer.updateOutput
    assert.all_close(layer:forward(input), copy(layer):forward(input))
    local x = torch.ones(1)
    copy(require("optim").sgd)(function()
      return 0, torch.ones(1)
    end, x, { learningRate = 0.25 })
    assert.equal(0.75, x[1])
  end)

  it("are left out of a file on disk, by name, unless asked for", function()
    local double = load("return 2 * ...")
    torch.save(path("f"), { hooks = { step = double }, [double] = 1, kept = "yes" })
    local object, said = loading(path("f"))
    assert.same({ hooks = {}, kept = "yes" }, object)
    assert.matches("not loaded: .*functions = true", said)
    object, said = loading(path("f"), { functions = true })
    assert.same({ 6, 1, "" }, { object.hooks.step(3), object[object.hooks.step], said })
    torch.save(path("g"), { hooks = { step = double } })
    assert.matches("the field hooks.step (", select(2, loading(path("g"))), 1, true)
    local code = ("print(torch.load(%q).hooks.step(4))"):format(path("g"))
    assert.equal("8\n", (support.gtrun("--load-functions -e " .. support.quote(code))))
    torch.save(path("h"), double)
    assert.matches("holds only a function", (select(2, loading(path("h")))))
    helpers.refuses(
      "holds only a function",
      torch.deserialize,
      torch.serialize(double),
      { functions = false }
    )
  end)

  it("never run foreign or damaged bytecode", function()
    local object, said = loading(helpers.fixture("t7/function.t7"), { functions = true })
    assert.same({ "kept" }, { object.label, object.scale })
    assert.matches("the field scale (LuaJIT bytecode", said, 1, true)
    helpers.write(path("f"), (torch.serialize({ f = load("return 'abc'") }):gsub("abc", "abd")))
    object, said = loading(path("f"), { functions = true })
    assert.same({}, object)
    assert.matches("the field f (bytecode that is damaged", said, 1, true)
  end)

  it("do not hide a class's method when left out", function()
    local layer = require("nn").Identity()
    layer.updateOutput = load("error('stale')")
    torch.save(path("f"), layer)
    assert.equal(5, loading(path("f")):forward(5))
  end)
end)
