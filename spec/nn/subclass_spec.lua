-- What libraries that build on nn and torch.class lean on.

require("gt.compat")()
require("nngraph")
local nn, torch = require("nn"), require("torch")
local refuses = require("spec.support.refuses")

local own = {}

describe("a library built on nn", function()
  it("gets the labels' total weight from ClassNLLCriterion", function()
    local Doubled, parent = torch.class("own.Doubled", "nn.ClassNLLCriterion", own)
    function Doubled:updateOutput(input, target)
      local loss, weight = parent.updateOutput(self, input, target)
      return 2 * loss, weight
    end
    local weights, input = torch.Tensor({ 0, 3 }), -torch.ones(3, 2)
    local labels = torch.LongTensor({ 2, 1, 2 })
    assert.same({ 2, 6 }, { own.Doubled(weights):forward(input, labels) })
    assert.same({ 1 }, { nn.ClassNLLCriterion(weights):forward(input, labels) })
  end)

  it("finds both gradients of a new layer that takes a pair", function()
    for _, module in ipairs({
      nn.Bilinear(2, 2, 2),
      nn.CosineDistance(),
      nn.CosineEmbeddingCriterion(),
      nn.DotProduct(),
      nn.L1HingeEmbeddingCriterion(),
      nn.MM(),
      nn.MV(),
      nn.MarginRankingCriterion(),
    }) do
      local pair = module:float().gradInput
      assert.same({ "torch.FloatTensor", "torch.FloatTensor" }, { pair[1]:type(), pair[2]:type() })
    end
  end)

  it("gets clones through its own read and write", function()
    local Cached = torch.class("own.Cached", "nn.Linear", own)
    Cached.__version = 3
    function Cached:write(file)
      file:writeInt(42)
      file:writeObject({ weight = self.weight, me = self })
    end
    function Cached:read(file, version)
      self.stamp, self.version = file:readInt(), version
      local fields = file:readObject()
      self.weight, self.me = fields.weight, fields.me
    end
    local model = nn.Sequential():add(own.Cached(2, 2)):add(nn.Linear(2, 2))
    model:get(2).weight:set(model:get(1).weight:fill(1))
    local clone = model:clone()
    local first = clone:get(1)
    assert.same({ 42, 3 }, { first.stamp, first.version, first.gradWeight })
    assert.equal(first, first.me)
    first.weight:fill(2)
    assert.same({ 8, 4 }, { clone:get(2).weight:sum(), model:get(2).weight:sum() })
  end)

  it("can ask a file what it is able to save", function()
    local file = torch.MemoryFile()
    for _, value in ipairs({ 1, "a", false, {}, torch.ones(1), nn.Tanh(), refuses }) do
      assert.is_number(file:isWritableObject(value))
    end
    assert.is_nil(file:isWritableObject(io.stdout))
  end)

  it("defines a class when a file names it", function()
    local factory = torch.factory
    finally(function()
      torch.factory = factory
    end)
    function torch.factory(name)
      torch.class(name, own)
      return factory(name)
    end
    local object = torch.deserialize("4\n1\n3\nV 1\n8\nown.Late\n3\n2\n0\n", "ascii")
    assert.equal("own.Late", torch.type(object))
  end)

  it("finds Torch7's ancestry", function()
    assert.is_nil(_G.getmetatable(torch.getmetatable("nn.Module")))
    assert.equal(
      "nn.Criterion",
      _G.getmetatable(_G.getmetatable(nn.ParallelCriterion())).__typename
    )
    assert.is_false(torch.isTypeOf(nn.Min(1), "nn.Max"))
    assert.is_true(torch.isTypeOf(nn.Min(1), "nn.Module"))
  end)

  it("can fall back on a class's default operators", function()
    local Plain = torch.class("own.Plain", own)
    local object = own.Plain()
    assert.same({ true, false }, { Plain.__eq(object, object), Plain.__eq(object, {}) })
    assert.error_matches(function()
      Plain.__add(object, 1)
    end, "own.Plain has no add operator")
  end)

  it("gets gtrun's errors from the methods of a strict object", function()
    local Strict = torch.class("own.Strict", own)
    function Strict.__index(_, name)
      error("no field " .. name)
    end
    refuses("cannot open", function(self)
      torch.load("/no/such/file")
      return self
    end, own.Strict())
  end)

  it("may keep what passes through nn.Copy", function()
    local copy = nn.Copy()
    local first, second = copy:forward(torch.ones(1)), copy:forward(torch.zeros(1))
    assert.same({ 1, 0, 0 }, { first[1], second[1], copy.output[1] })
  end)

  it("makes a decorator of any container", function()
    nn.Decorator.decorate((torch.class("own.Wrapper", "nn.Container", own)))
    local wrapper, input = own.Wrapper():add(nil):add(nn.MulConstant(3)), torch.ones(1)
    assert.same({ 3, 3 }, { wrapper:forward(input)[1], wrapper:backward(input, input)[1] })
  end)

  it("uses nn.Parallel only to hold modules", function()
    local holder = nn.Parallel():add(nn.Linear(2, 3))
    assert.equal(9, holder:getParameters():nElement())
    refuses("inputDimension", holder.forward, holder, torch.ones(1, 2))
  end)

  it("leaves out the gradient of an input in a graph", function()
    local first = nn.SelectTable(1)
    function first.updateGradInput(_, _, gradOutput)
      return { gradOutput }
    end
    local x, y = nn.Identity()(), nn.Identity()()
    local model = nn.gModule({ x, y }, { nn.CAddTable()({ first({ x, y }), y }) })
    local input = { torch.ones(1), torch.ones(1) }
    model:forward(input)
    local gradInput = model:backward(input, torch.Tensor({ 5 }))
    assert.same({ 5, 5 }, { gradInput[1][1], gradInput[2][1] })
  end)

  it("calls the helpers of Linear and LookupTable", function()
    local linear, lookup = nn.Linear(2, 2), nn.LookupTable(2, 1, 0, 1)
    linear:updateAddBuffer(torch.zeros(3, 2))
    assert.same({ 1, 1, 1 }, linear.addBuffer:totable())
    lookup.weight:fill(4)
    lookup:renorm(torch.Tensor({ 2 }))
    assert.same({ { 4 }, { 1 } }, lookup.weight:totable())
    local ids = lookup:makeInputContiguous(torch.Tensor({ { 1, 2 } }):t())
    assert.same({ "torch.LongTensor", { { 1 }, { 2 } } }, { ids:type(), ids:totable() })
  end)

  it("gets the Jacobians of an update", function()
    local layer, input = nn.Mul(), torch.Tensor({ 2, 3 })
    layer.weight:fill(10)
    for _, name in ipairs({ "forwardUpdate", "backwardUpdate" }) do
      local found = nn.Jacobian[name](layer, input, layer.weight)
      assert.is_true(found:dist(torch.Tensor({ { 8, 7 } })) < 1e-6)
    end
  end)

  it("extends torch.CmdLine", function()
    local Lists, parent = torch.class("own.Lists", "torch.CmdLine", own)
    function Lists:__readOption__(values, args, i)
      local option = self.options[args[i]]
      if option.type ~= "table" then
        return parent.__readOption__(self, values, args, i)
      end
      values[option.key:sub(2)] = { args[i + 1], args[i + 2] }
      return 3
    end
    local cmd = own.Lists(";", ":")
    cmd:option("-pair", {})
    cmd:option("-rate", 1)
    assert.same({ pair = { "a", "b" }, rate = 2 }, cmd:parse({ "-pair", "a", "b", "-rate", "2" }))
    assert.equal("run;rate:2", cmd:string("run", { rate = 2 }))
  end)
end)
