require("nngraph")
local support = require("spec.support")

local function input()
  return nn.Identity()()
end

-- tanh(Wx) * y + Wx and sigmoid(Wx): two inputs, two outputs, and a node that is read three times.
local function cell()
  local x, y = input(), input()
  local h = nn.Linear(3, 2)(x):annotate({ name = "project" })
  local mixed = nn.CAddTable()({ nn.CMulTable()({ nn.Tanh()(h), y }), h })
  return nn.gModule({ x, y }, { mixed, nn.Sigmoid()(h) }), h.data.module
end

local function random(rows, columns)
  return torch.randn(rows, columns)
end

local function contents(name)
  local file <close> = assert(io.open(name))
  return file:read("a")
end

describe("nn.gModule", function()
  before_each(function()
    torch.manualSeed(1)
  end)

  it("ignores the gradients that a layer gives beyond its inputs", function()
    local x, y, sum = input(), input(), nn.CAddTable()
    local model, pair = nn.gModule({ x, y }, { sum({ x, y }) }), { random(1, 2), random(1, 2) }
    function sum.updateGradInput(_, _, gradOutput)
      return { gradOutput, gradOutput * 2, torch.zeros(1) }
    end
    model:forward(pair)
    local gradInput = model:backward(pair, torch.ones(1, 2))
    assert.equal(2, #gradInput)
    assert.all_close({ { 2, 2 } }, gradInput[2], 0)
  end)

  for _, target in ipairs(support.targets()) do
    it("follows the chain rule on " .. target.name, function()
      local model, linear = cell()
      local x, y, d1, d2 = random(4, 3), random(4, 2), random(4, 2), random(4, 2)
      local weight, h = linear.weight:clone(), linear:forward(x):clone()
      local tanh, sigmoid = torch.tanh(h), torch.sigmoid(h)
      local dh = (1 - torch.pow(tanh, 2)):cmul(y):cmul(d1)
        + d1
        + (1 - sigmoid):cmul(sigmoid):cmul(d2)
      model:forward({ x, y })
      model:backward({ x, y }, { d1, d2 }) -- leaves buffers for type() to convert
      model:type(target.type):zeroGradParameters()
      local inputs = { target.tensor(x), target.tensor(y) }
      local output = model:forward(inputs)
      local gradInput = model:backward(inputs, { target.tensor(d1), target.tensor(d2) }, 0.5)
      assert.all_close(torch.cmul(tanh, y) + h, output[1], target.tolerance)
      assert.all_close(sigmoid, output[2], target.tolerance)
      assert.all_close(dh * weight, gradInput[1], target.tolerance)
      assert.all_close(torch.cmul(tanh, d1), gradInput[2], target.tolerance)
      assert.all_close(dh:t() * x / 2, linear.gradWeight, target.tolerance)
    end)
  end

  it("allocates nothing once it has run", function()
    local x, y = input(), input()
    local a, b = nn.Identity()({ x, y }):split(2)
    local model = nn.gModule({ x, y }, { a, b, x })
    local t = torch.ones(2)
    local inputs, gradients = { t, t }, { t, t, t }
    local function run(count)
      for _ = 1, count do
        model:forward(inputs)
        model:backward(inputs, gradients)
      end
    end
    collectgarbage("stop")
    run(2)
    local before = collectgarbage("count")
    run(100)
    local after = collectgarbage("count")
    collectgarbage("restart")
    assert.equal(before, after)
    assert.all_close({ 2, 2 }, model.gradInput[1])
  end)

  it("takes one node twice", function()
    local x = input()
    local model = nn.gModule({ x }, { nn.CMulTable()({ x, x }) })
    local value = torch.Tensor({ 3, -1 })
    assert.all_close({ 9, 1 }, model:forward(value))
    assert.all_close({ 6, -2 }, model:backward(value, torch.ones(2)))
  end)

  it("sums nested gradients, whose shape may change", function()
    local x = input()
    local model, t = nn.gModule({ x }, { x, nn.Identity()(x), nn.Identity()(x) }), torch.ones(2)
    for _, value in ipairs({ { t, { t, t } }, { t, { t } } }) do
      local gradInput = model:backward(value, model:forward(value))
      assert.equal(#value[2], #gradInput[2])
      assert.all_close({ 3, 3 }, gradInput[2][1])
    end
    assert.all_close({ 1, 1 }, t)
  end)

  it("can be fed its own output, even after that was added to", function()
    local x, y = input(), input()
    local model = nn.gModule({ x, y }, { y, x })
    local output = model:forward({ 1, 2 })
    assert.same({ 1, 2 }, model:forward(output))
    table.insert(output, 3)
    assert.same({ 2, 1 }, model:forward({ 1, 2 }))
  end)

  it("stops at a layer whose gradInput is nil", function()
    local frozen, head = nn.Linear(2, 2), nn.Linear(2, 1)
    local x = frozen()
    local model = nn.gModule({ x }, { head(x) })
    head.gradInput = nil
    model:zeroGradParameters()
    model:forward(torch.ones(2))
    assert.is_nil(model:backward(torch.ones(2), torch.ones(1)))
    assert.all_close({ 1 }, head.gradBias)
    assert.all_close({ 0, 0 }, frozen.gradBias)
  end)

  it("updates parameters in backwardUpdate", function()
    local linear = nn.Linear(2, 1)
    local x, bias = linear(), linear.bias:clone()
    local model = nn.gModule({ x }, { x })
    model:forward(torch.ones(2))
    model:backwardUpdate(torch.ones(2), torch.ones(1), 0.25)
    assert.all_close(bias - 0.25, linear.bias, 1e-12)
  end)

  it("is copied and saved between forward and backward, with no schedule", function()
    local model = cell()
    local inputs, gradients = { random(4, 3), random(4, 2) }, { random(4, 2), random(4, 2) }
    local size = #torch.serialize(model:clearState())
    model:forward(inputs)
    local copies = { model:clone(), (torch.deserialize(torch.serialize(model))) }
    local expected = model:backward(inputs, gradients)[1]
    for _, copy in ipairs(copies) do
      assert.all_close(expected, copy:backward(inputs, gradients)[1])
    end
    assert.is_true(#torch.serialize(model:clearState()) < size + 500)
  end)

  it("reads a file that lacks modules and nInputs", function()
    local model, inputs = cell(), { random(4, 3), random(4, 2) }
    local expected, count = model:forward(inputs)[1], #model.modules
    model.modules, model.nInputs = nil, nil
    local loaded = torch.deserialize(torch.serialize(model))
    assert.equal(count, #loaded.modules)
    assert.all_close(expected, loaded:forward(inputs)[1])
  end)

  it("runs modules that were replaced, either way", function()
    local x = -nn.Tanh()
    local model, value = nn.gModule({ x }, { x - nn.MulConstant(2) }), torch.Tensor({ -1, 3 })
    model:forward(value)
    model:replace(function(module)
      return torch.type(module) == "nn.Tanh" and nn.ReLU() or module
    end)
    assert.equal(1, #model:findModules("nn.ReLU"))
    assert.all_close({ 0, 6 }, model:forward(value))
    x.data.module = nn.Identity()
    assert.all_close({ -2, 6 }, model:forward(value))
  end)

  it("handles a chain of 500 nodes", function()
    local first = input()
    local last = first
    for _ = 1, 500 do
      last = nn.AddConstant(1)(last)
    end
    local model = torch.deserialize(torch.serialize(nn.gModule({ first }, { last }):clone()))
    assert.all_close({ 500 }, model:forward(torch.zeros(1)))
  end)

  it("prints as one line", function()
    assert.equal("nn.gModule", require("gtrun.base.pretty").text((cell())))
  end)

  it("names the node in which an error happened", function()
    assert.error_matches(function()
      cell():forward({ random(4, 5), random(4, 2) })
    end, "nn.Linear.*of nn.gModule, the node 'project' declared at .*nngraph_spec.lua:%d+%)")
  end)

  it("refuses calls that do not fit", function()
    local model, x, y = cell(), random(4, 3), random(4, 2)
    local function refuses(pattern, method, ...)
      assert.matches(pattern, select(2, pcall(model[method], model, ...)))
    end
    refuses("call that first", "backward", { x, y }, { y, y })
    refuses("list of 2 inputs, got a 4x3", "forward", x)
    refuses("list of 2 inputs, got a list of 1", "forward", { x })
    model:forward({ x, y })
    refuses("call that first", "accGradParameters", { x, y }, { y, y })
    refuses("list of 2 gradOutputs, got a 4x2", "backward", { x, y }, y)
    local whole = input()
    model = nn.gModule({ whole }, { whole:split(2) })
    refuses("list of 2 for .*split at.*got a list of 3", "forward", { x, x, x })
    refuses("list of 2 for .*got a 4x3", "forward", x)
  end)

  it("refuses bad wiring, and leaves the nodes usable", function()
    local x, y = input(), input()
    local function refuses(pattern, ...)
      assert.matches(pattern, select(2, pcall(...)))
    end
    refuses("no output depends on inputs%[2%]", nn.gModule, { x, y }, { x })
    refuses("not among the inputs", nn.gModule, { x }, { x, y })
    refuses("the same node", nn.gModule, { x, x }, { x })
    refuses("list of nodes as inputs", nn.gModule, x, { x })
    refuses("outputs%[2%] is nil", nn.gModule, { x }, { x, nil, x })
    refuses("specifically a nn.Tanh", nn.CAddTable(), { x, nn.Tanh() })
    refuses("put several nodes in a table", nn.CAddTable(), x, y)
    refuses("positive whole number", x.split, x, 1.5)
    local left, right = nn.Tanh()(x), nn.Tanh()(x)
    refuses("does not connect", nn.gModule, { x }, { left })
    refuses("1 of split%(2%) outputs", nn.gModule, { y }, { (y:split(2)) })
    assert.equal(2, #nn.gModule({ x }, { left, right }):forward(torch.ones(1)))
    refuses("already fed", nn.gModule, { x }, { left, right })
  end)
end)

describe("nngraph", function()
  it("leaves calling a layer on a tensor as it was", function()
    assert.all_close({ 2 }, nn.MulConstant(2)(torch.ones(1)))
  end)

  it("makes a node of a criterion", function()
    local x, y = input(), input()
    local model = nn.gModule({ x, y }, { nn.MSECriterion()({ x, y }) })
    local inputs = { torch.Tensor({ 1, 4 }), torch.Tensor({ 1, 2 }) }
    assert.all_close({ 2 }, model:forward(inputs))
    local gradInput = model:backward(inputs, torch.Tensor({ 3 }))
    assert.all_close({ 0, 6 }, gradInput[1])
    assert.all_close({ 0, 0 }, gradInput[2])
  end)

  it("nests and unnests lists of one", function()
    local x, y = input(), input()
    local model = nn.gModule({ x, y }, { nngraph.nest({ x:split(1), { y } }) })
    assert.same({ 1, { 2 } }, model:forward({ { 1 }, 2 }))
    assert.same({ { 3 }, 4 }, model:backward({ { 1 }, 2 }, { 3, { 4 } }))
  end)

  it("has helpers for nested tensors", function()
    local nesting, source = require("nngraph.nesting"), { torch.ones(2), { torch.ones(1) } }
    local total = nesting.cloneNested(source)
    nesting.addNestedTo(total, source)
    assert.all_close({ 2 }, total[2][1])
    assert.all_close({ 1 }, source[2][1])
  end)

  it("names nodes after local variables", function()
    local first, second = input(), input():annotate({ name = "kept" })
    nngraph.annotateNodes()
    assert.same({ "first", "kept" }, { first.data.annotations.name, second.data.annotations.name })
  end)

  it("writes Graphviz source", function()
    local x = input():annotate({ name = 'a "b"', graphAttributes = { color = "red" } })
    local model = nn.gModule({ x }, { nn.Tanh()(x) })
    model:forward(torch.ones(2, 3))
    local source = model.fg:todot("title")
    assert.matches('[color=red label="a \\"b\\"', source, 1, true)
    assert.matches("module = nn.Tanh\\ninput = {Tensor[2x3]}", source, 1, true)
    assert.equal(3, select(2, source:gsub("n%d %-> n%d", "")))
    assert.matches('label="nn.Tanh"', nngraph.simple_print.todot(model.fg), 1, true)
  end)

  it("draws a graph that fails, in debug mode", function()
    local name = os.tmpname()
    local code = [[require "nngraph"; nngraph.setDebug(true); local x = nn.Linear(2, 2)()
      local model = nn.gModule({x}, {x}); model.name = %q; model:forward(torch.ones(3))]]
    local output, status = support.gtrun("-e " .. support.quote(code:format(name)))
    local source = contents(name .. ".dot")
    for _, ending in ipairs({ "", ".dot", ".svg" }) do
      os.remove(name .. ending)
    end
    assert.equal(1, status)
    assert.matches("is red in " .. name, output, 1, true)
    assert.matches("fillcolor=red[^\n]*nn.Linear", source)
  end)
end)

describe("graph.Graph", function()
  it("sorts, and finds a cycle", function()
    local graph = require("graph")
    local a, b, c, g = graph.Node("a"), graph.Node("b"), graph.Node("c"), graph.Graph()
    g:add({ graph.Edge(b, c), graph.Edge(a, b) })
    local sorted = g:topsort()
    assert.equal("abc", sorted[1].data .. sorted[2].data .. sorted[3].data)
    assert.equal("c", g:reverse():roots()[1].data)
    assert.is_false(g:hasCycle())
    g:add(graph.Edge(b, a))
    assert.is_true(g:hasCycle())
  end)
end)
