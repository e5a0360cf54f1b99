local install = require("torch.class")

describe("the class system", function()
  local torch, zoo, Builtin

  before_each(function()
    Builtin = { __typename = "torch.Builtin" }
    Builtin.__index = Builtin
    function Builtin.new(value)
      return setmetatable({ value = value }, Builtin)
    end
    torch, zoo = {}, {}
    package.loaded.zoo = zoo
    install(torch, { ["torch.Builtin"] = Builtin })
  end)

  after_each(function()
    package.loaded.zoo = nil
  end)

  local function family()
    local Animal = torch.class("zoo.Animal")
    function Animal:__init(name)
      self.name = name
    end
    local Bird, parent = torch.class("zoo.Bird", "zoo.Animal")
    assert.equal(Animal, parent)
    return Animal, Bird, (torch.class("zoo.Wren", "zoo.Bird"))
  end

  it("inherits methods, also those added later or through the constructor", function()
    local Animal = family()
    local wren = zoo.Wren("jenny")
    function Animal:greet()
      return "hi " .. self.name
    end
    zoo.Bird.legs = 2
    assert.same({ "hi jenny", 2 }, { wren:greet(), wren.legs })
    assert.is_nil(zoo.Animal().legs)
    assert.equal("ann", zoo.Wren.new("ann").name)
  end)

  it("runs no function to read or write a field", function()
    local _, Bird, Wren = family()
    assert.equal(Wren, rawget(Wren, "__index"))
    assert.equal(Bird, debug.getmetatable(Wren).__index)
    assert.is_nil(rawget(Wren, "__newindex"))
    assert.equal(Bird, getmetatable(Wren))
  end)

  it("names objects and tests their ancestry", function()
    local Animal = family()
    local bird = zoo.Bird()
    assert.same({ "zoo.Bird", "zoo.Bird" }, { torch.type(bird), tostring(bird) })
    assert.same({ "table", "nil", "string" }, { torch.type({}), torch.type(nil), torch.type("") })
    assert.is_nil(torch.typename(zoo.Bird))
    for _, wanted in ipairs({ "zoo.Animal", "zoo.B.*", ".*Bi", zoo.Animal, Animal }) do
      assert.is_true(torch.isTypeOf(bird, wanted))
    end
    for _, wanted in ipairs({ "zoo.Wren", "zoo.Bi", "Bird", zoo.Wren }) do
      assert.is_false(torch.isTypeOf(bird, wanted))
    end
    assert.is_false(torch.isTypeOf("text", ".*"))
  end)

  it("forwards hooks defined after subclasses and objects exist", function()
    local Animal, Bird = family()
    local wren = zoo.Wren("jenny")
    assert.equal(0, #wren)
    for _, event in ipairs({ "call", "len", "add", "unm", "tostring" }) do
      zoo.Animal["__" .. event .. "__"] = function()
        return event
      end
    end
    assert.same(
      { "call", "len", "add", "unm", "tostring" },
      { wren(), #wren, 1 + wren, -wren, tostring(wren) }
    )
    function Bird:__call__(a, b)
      return self.name, a + b
    end
    assert.same({ "jenny", 3 }, { wren(1, 2) })
    assert.equal("call", Animal.new()())
    torch.class("zoo.Late", "zoo.Wren")
    assert.equal("len", #zoo.Late())
  end)

  it("lets __index__ and __newindex__ take some keys and pass on the rest", function()
    local Animal = family()
    local stored = {}
    function Animal.__index__(_, key)
      return stored[key], type(key) == "number"
    end
    function Animal.__newindex__(_, key, value)
      stored[key] = value
      return type(key) == "number"
    end
    local wren = zoo.Wren("jenny")
    wren[3] = "three"
    assert.same({ "three", "zoo.Wren" }, { wren[3], wren.__typename })
    assert.same({ "jenny" }, { rawget(wren, "name"), rawget(wren, 3) })
  end)

  it("keeps a metamethod that a subclass set itself", function()
    local Animal, Bird = family()
    function Bird.__len()
      return 2
    end
    function Animal.__len__()
      return 4
    end
    assert.same({ 2, 4 }, { #zoo.Bird(), #zoo.Animal() })
  end)

  it("stores a class in a target table", function()
    family()
    local target = {}
    local Loader = torch.class("nowhere.Loader", target)
    Loader.__index = Loader
    torch.class("Other", "zoo.Bird", target)
    assert.equal("nowhere.Loader", torch.type(target.Loader()))
    assert.equal("tit", target.Other("tit").name)
  end)

  it("stores a class inside another, and lists both in the registry", function()
    local outer, middle = torch.class("SpecOuter"), torch.class("SpecOuter.Middle")
    local inner = torch.class("SpecOuter.Middle.Inner")
    assert.equal(inner, getmetatable(middle.Inner()))
    assert.equal("SpecOuter", debug.getregistry()[outer])
    assert.equal("SpecOuter.Middle.Inner", debug.getregistry()[inner])
    rawset(_G, "SpecOuter", nil)
  end)

  it("makes objects without __init", function()
    local _, Bird = family()
    Bird.__version = 2
    function Bird:__init()
      self.legs = 2
    end
    assert.is_nil(next(torch.factory("zoo.Bird")()))
    assert.equal(2, torch.version(torch.setmetatable({}, "zoo.Bird")))
    assert.equal(1, torch.version(zoo.Wren()))
    assert.is_nil(torch.factory("zoo.Missing"))
  end)

  it("finds a class that its package loads on demand", function()
    setmetatable(zoo, {
      __index = function(_, key)
        return key == "Rare" and torch.class("zoo.Rare") and zoo.Rare or nil
      end,
    })
    local _, parent = torch.class("zoo.Rarer", "zoo.Rare")
    assert.equal(torch.getmetatable("zoo.Rare"), parent)
  end)

  it("gives built-in classes a constructor table", function()
    torch.Builtin.extra = 7
    assert.same({ 5, 7 }, { torch.Builtin(5).value, Builtin.extra })
    assert.equal(torch.Builtin, torch.getconstructortable("torch.Builtin"))
  end)

  it("registers hand-made classes", function()
    local Pair
    Pair = torch.newmetatable("zoo.Pair", nil, function(a)
      return setmetatable({ a = a }, Pair)
    end)
    assert.same({ "zoo.Pair", 4 }, { torch.type(zoo.Pair()), zoo.Pair(4).a })
    local foreign = {}
    torch.metatype("zoo.Foreign", foreign)
    assert.equal("zoo.Foreign", torch.type(setmetatable({}, foreign)))
  end)

  it("compares by identity and swaps environments", function()
    assert.same({ true, false, false }, {
      torch.isequal(zoo, zoo),
      torch.isequal({}, {}),
      torch.isequal(1, 1),
    })
    local read, environment = load("return answer"), { answer = 42 }
    torch.setenv(read, environment)
    assert.equal(42, read())
    assert.equal(environment, torch.getenv(read))
  end)

  it("refuses bad definitions and registers nothing", function()
    family()
    for message, args in pairs({
      ["zoo.Missing, is not a known class"] = { "zoo.Fish", "zoo.Missing" },
      ["no package 'nowhere' is loaded"] = { "nowhere.Fish" },
      ["torch.Builtin is built in"] = { "torch.Builtin" },
      ["give the parent by name, as 'zoo.Bird'"] = { "zoo.Fish", zoo.Bird },
      ["expected a string as the name, got number"] = { 3 },
    }) do
      local _, problem = pcall(function()
        torch.class(table.unpack(args))
      end)
      assert.matches("class_spec.lua:%d+: torch.class: .*" .. message, problem)
    end
    assert.is_nil(torch.getmetatable("zoo.Fish"))
    assert.is_nil(torch.getmetatable("nowhere.Fish"))
  end)
end)
