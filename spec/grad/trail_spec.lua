-- Calls of gt.grad that follow the last one, and those that stop following it midway. Each is
-- compared with a gt.grad that has never been called. GT_SPEC_SEEDS=N tries N random functions.

local core = require("gtrun.core")
local gt = require("gt")
local nn = require("nn")
local plain = require("spec.cases.plain")
local steps = require("spec.grad.steps")
local support = require("spec.support")
local tape = require("gt.grad.tape")
local tree = require("gt.grad.tree")
require("cunn")

local SEEDS, LENGTH, CALLS = tonumber(os.getenv("GT_SPEC_SEEDS")) or 24, 12, 40
local CLASSES = { "torch.DoubleTensor", "torch.CudaDoubleTensor" }

local pick = steps.pick

-- Gives gt.grad(f), and a function that tells whether its last call recorded nothing in f.
local function watched(f)
  local followed
  local gradient = gt.grad(function(...)
    followed = false
    local results = table.pack(f(...))
    followed = #tape.running.nodes == 0
    return table.unpack(results, 1, results.n)
  end)
  return gradient, function()
    return followed
  end
end

local function assertSame(expected, actual)
  local wanted, got = tree.tensors(expected), tree.tensors(actual)
  assert.equal(#wanted, #got)
  for i, tensor in ipairs(wanted) do
    assert.all_close(tensor, got[i], 1e-11)
  end
end

-- Calls a kept gradient and a new one, with the same random draws.
local function compare(gradient, f, ...)
  local seed = torch.random()
  torch.manualSeed(seed)
  local expected = { gt.grad(f)(...) }
  torch.manualSeed(seed)
  assertSame(expected, { gradient(...) })
end

local function settle(gradient, f, ...)
  for _ = 1, 6 do
    compare(gradient, f, ...)
  end
end

describe("a call that repeats", function()
  for _, class in ipairs(CLASSES) do
    local function random(...)
      return torch.rand(...):add(0.5):type(class)
    end
    local mask = torch.Tensor({ { 1, 1, 0 } }):type(class)
    local entropy, squares = nn.CrossEntropyCriterion(random(4)), nn.MSECriterion()
    local labels = torch.LongTensor({ 2, 4, 1 })

    -- stylua: ignore
    for name, f in pairs({
      ["layers and options"] = function(p, x)
        local image = gt.conv2d(x:view(1, 1, 3, 4), p.w:view(1, 1, 3, 4), nil, { padding = 1 })
        return gt.maxPool2d(gt.relu(image), { 1, 2 }):sum(), { image, "text" }
      end,
      ["random draws"] = function(p, x)
        return gt.dropout(p.w + x.new(3, 4):normal(), 0.3):pow(2):sum()
      end,
      ["a branch on a value, and an element of a constant"] = function(p, x)
        local total = torch.cmul(p.w, x):sum()
        return total > 0 and x[1][1] > 0 and total * total or total
      end,
      ["a nested gradient"] = function(p, x)
        return gt.grad(function(y) return torch.tanh(y * p.w:t()):sum() end)(x):pow(2):sum()
      end,
      ["gt.recompute, gt.trace and gt.detach"] = function(p, x)
        local y = gt.recompute(function() return torch.cmul(p.w, x):sin():exp() end)()
        return gt.trace(torch.cmul)(y, gt.detach(y)):float():sum()
      end,
      ["lists, rankings and conversions"] = function(p, x)
        return torch.cat({ p.w, x, p.w }, 2):sort(2):cumsum(2):double():max()
      end,
      ["criteria"] = function(p, x)
        return entropy:forward(p.w, labels) + squares:forward(torch.sin(p.w), x)
      end,
      ["attention with a mask"] = function(p, x)
        local w = p.w:view(1, 3, 2, 2)
        return gt.attention(x:view(1, 3, 2, 2), w, w, { mask = mask }):pow(2):sum()
      end,
    }) do
      it(("follows with %s, on %s"):format(name, class), function()
        local gradient, followed = watched(f)
        local data = random(40, 4)
        for turn = 1, 8 do
          compare(gradient, f, { w = random(3, 4), turn = turn }, data:narrow(1, 3 * turn, 3))
        end
        assert.is_true(followed())
      end)
    end

    it("follows a constant to new memory, but not onto another, on " .. class, function()
      local source, target = random(3), random(3)
      local function f(w)
        return (target:copy(w):sin() + source):pow(2):sum()
      end
      local gradient, followed = watched(f)
      settle(gradient, f, random(3))
      source, target = random(9):narrow(1, 4, 3), random(3)
      compare(gradient, f, random(3))
      assert.is_true(followed())
      source = target
      compare(gradient, f, random(3))
      assert.is_false(followed())
    end)

    it("counts a batch and a draw once when it stops following, on " .. class, function()
      local mean, variance, power = random(4):zero(), random(4), 2
      local gradient, followed = watched(function(w, x)
        local running = { mean = mean, variance = variance, momentum = 0.5 }
        return gt.batchNorm(x, w, nil, running):add(x.new(3, 4):uniform()):pow(power):sum()
      end)
      local w, x, after = random(4), random(3, 4), {}
      for turn = 1, 6 do
        power = turn < 6 and 2 or 3
        torch.manualSeed(1)
        gradient(w, x)
        after[turn] = x.new(2):uniform()
        assert.equal(turn > 2 and turn < 6, followed())
        assert.all_close(after[1], after[turn], 0)
        assert.all_close(x:mean(1):view(4) * (1 - 0.5 ^ turn), mean, 1e-12)
      end
    end)

    it("notices a result whose size the elements decide, on " .. class, function()
      local function f(w, x)
        return torch.sin(w):maskedSelect(x:gt(1)):pow(2):sum()
      end
      local gradient, followed = watched(f)
      local function flags(...)
        return torch.Tensor({ ... }):type(class)
      end
      settle(gradient, f, random(3), flags(2, 0, 2))
      compare(gradient, f, random(3), flags(0, 2, 2))
      assert.is_true(followed())
      compare(gradient, f, random(3), flags(2, 2, 2))
    end)
  end

  it("notices a change to a criterion's settings", function()
    local criterion = nn.CrossEntropyCriterion()
    local gradient = gt.grad(function(w, labels)
      return criterion:forward(w, labels)
    end)
    local w, labels = torch.rand(3, 4), torch.LongTensor({ 2, 4, 1 })
    for turn = 1, 15 do
      criterion.sizeAverage, criterion.nll.ignoreIndex = turn < 5, turn < 10 and -100 or 4
      local actual = gradient(w, labels)
      criterion:forward(w, labels)
      assert.all_close(criterion:backward(w, labels), actual, 1e-12)
    end
  end)

  it("notices a default tensor type that is set inside the function", function()
    local class
    local function f(w)
      torch.setdefaulttensortype(class)
      local signs = gt.where(w:gt(0.5), 1, -1)
      torch.setdefaulttensortype("torch.DoubleTensor")
      return w:sum(), signs
    end
    local gradient = gt.grad(f)
    for turn = 1, 6 do
      class = turn < 6 and "torch.DoubleTensor" or "torch.FloatTensor"
      assert.equal(class, select(3, gradient(torch.rand(3))):type())
    end
  end)

  -- stylua: ignore
  for name, layer in pairs({
    ["a bias of attention"] = function(x, p)
      x = x:view(1, -1, 1, 1)
      return gt.attention(x, x, x, { bias = p.bias })
    end,
    ["overlapping windows"] = function(x)
      return x:view(-1):unfold(1, 128, 1):mean(2):narrow(1, 1, 128):repeatTensor(2, 1)
    end,
  }) do
    it("does not pile up the scratch memory of the gradient of " .. name, function()
      local large = core.large(64)
      finally(function()
        core.large(large)
      end)
      local function peak(depth)
        local gradient, followed = watched(function(p)
          local x = p.x
          for _ = 1, depth do
            x = layer(x, p)
          end
          return x:sum()
        end)
        local p, before = { x = torch.rand(256), bias = torch.rand(256) }, 0
        for _ = 1, 5 do
          collectgarbage()
          before = gt.memory(0, true)
          gradient(p)
        end
        assert.is_true(followed())
        return select(2, gt.memory(0)) - before
      end
      assert.is_true(peak(12) < 2 * peak(2))
    end)
  end

  it("leaves its trail for a module that has a tape of its own", function()
    local module, input, runs = gt.nn.Function(torch.sin), torch.rand(3), false
    local function f(w)
      local y = torch.exp(w)
      if runs then
        module:updateGradInput(input, input)
      end
      return y:sum()
    end
    local gradient = gt.grad(f)
    settle(gradient, f, torch.rand(3))
    module:forward(input)
    runs = true
    compare(gradient, f, torch.rand(3))
  end)

  it("tells one tensor that is given twice from two views of it", function()
    local function f(p)
      return (p[1] * 2 + p[2]):sum()
    end
    local gradient, w = gt.grad(f), torch.rand(3)
    settle(gradient, f, { w, w })
    compare(gradient, f, { w, w:view(3) })
  end)

  it("raises an op's error at the script's line, and is right if the script goes on", function()
    local message
    local function f(w, places)
      local y = torch.exp(w)
      local ok, picked = pcall(function()
        return (y:index(1, places))
      end)
      message = not ok and picked or nil
      return (ok and picked or y):sin():sum()
    end
    local gradient = gt.grad(f)
    settle(gradient, f, torch.rand(3), torch.LongTensor({ 3, 1 }))
    compare(gradient, f, torch.rand(3), torch.LongTensor({ 4, 1 }))
    assert.matches("trail_spec.lua:%d+: .*out of range", message)
  end)

  it("keeps its trail through an error of the script's, and its values expire", function()
    local fails, leaked = false, nil
    local function f(w)
      local stale = leaked
      leaked = torch.exp(w)
      assert(fails ~= true, "on purpose")
      return (fails and stale or leaked):sum()
    end
    local gradient, followed = watched(f)
    settle(gradient, f, torch.rand(3))
    fails = true
    assert.has_error(function()
      gradient(torch.rand(3))
    end)
    fails = false
    compare(gradient, f, torch.rand(3))
    assert.is_true(followed())
    fails = "stale"
    assert.error_matches(function()
      gradient(torch.rand(3))
    end, "traced by another call")
  end)

  it("still refuses a write to an argument that a buffer has become", function()
    local buffer, w = torch.rand(3), torch.rand(3)
    local gradient = gt.grad(function(v)
      return buffer:copy(v * 2):sum()
    end)
    for _ = 1, 5 do
      gradient(w)
    end
    assert.error_matches(function()
      gradient(buffer)
    end, "must not write to its arguments")
  end)

  it("holds none of its arguments between calls", function()
    local gradient, followed = watched(function(w, x)
      return (x * w):sum()
    end)
    local w = torch.rand(512):cuda()
    local function bytesAfter(calls)
      for _ = 1, calls do
        gradient(w, torch.rand(512, 512):cuda())
      end
      cutorch.synchronize()
      collectgarbage()
      collectgarbage()
      return (gt.memory())
    end
    local before = bytesAfter(0)
    assert.is_true(bytesAfter(5) - before < 512 * 512)
    assert.is_true(followed())
  end)
end)

-- These have effects outside the tape, or depend on the world there. See steps.lua for x and y.
-- stylua: ignore
local WORLDLY = {
  function(_, x, _, world) return x * world.number end,
  function(draw, x, _, world) return x + steps.fitting(draw, world.constant, x, true) end,
  function(_, x, _, world) return world.buffer:resizeAs(x):copy(x):cos() end,
  function(_, x, _, world) world.calls:add(1) return x:add(world.calls:sum() % 1) end,
  function(_, x, _, world) return x * world.constant:max() end,
  function(_, x, _, world) return x * world.constant[1][1] end,
  function(_, x) return gt.dropout(x, 0.25) end,
  function(_, x) return x + x.new(x:size()):uniform() end,
  function(_, x, y) return x:sum() > y:sum() and torch.sin(x) or torch.cos(x) end,
  function(_, x, y) return torch.cat({ x, x }, 1):narrow(1, 2, x:size(1)) + gt.detach(y):mean() end,
  function(_, x) return gt.layerNorm(x, nil, nil, 0.5) end,
  function(_, x, y) return (gt.grad(function(z) return (z * y:mean()):sin():sum() end)(x)) end,
  function(_, x, _, world)
    local ok, picked = pcall(x.index, x:double(), 1, world.places)
    return ok and picked:typeAs(x) or x
  end,
  function(_, x, _, world) return world.module and world.module:forward(x) or x end,
}

-- A function and all that it uses. Two of these live through the same changes.
local function newWorld(seed, class)
  local world = { number = 0.5, salts = {}, rows = 3, places = torch.LongTensor({ 1 }) }
  world.constant = torch.range(1, 9):div(9):view(3, 3):type(class)
  world.buffer, world.calls = world.constant.new(), world.constant.new(1):zero()
  function world.f(p, x)
    local values, loss = { p[1]:clone(), p[2]:clone(), x:clone() }, 0
    for i = 1, LENGTH do
      assert(world.failsAt ~= i, "on purpose")
      local draw = plain.generator(1000 * seed + 50 * i + (world.salts[i] or 0))
      local y = draw() < 0.25 and pick(draw, p) or pick(draw, values)
      local step = pick(draw, draw() < 0.4 and WORLDLY or steps.smooth)
      local value = step(draw, values[draw(#values // 2, #values)], y, world)
      values[#values + 1] = value == world.buffer and value:clone() or value
      loss = (i == LENGTH or draw() < 0.3) and loss + torch.sin(value):sum() or loss
    end
    return loss, values[#values]
  end
  return world
end

-- stylua: ignore
local CHANGES = {
  function(draw, world) world.salts[draw(1, LENGTH)] = draw(1, 49) end,
  function(draw, world) world.salts[draw(LENGTH - 2, LENGTH)] = draw(1, 49) end,
  function(draw, world) world.number = draw() end,
  function(draw, world) world.rows = draw(1, 3) end,
  function(draw, world) world.constant:add(draw()) end,
  function(_, world) world.constant = world.constant:repeatTensor(4, 1):narrow(1, 2, 3) end,
  function(draw, world) world.constant:resize(3, draw(1, 3)):fill(draw()) end,
  function(_, world) world.constant = world.constant:t() end,
  function(_, world) world.buffer = world.buffer.new(20):zero() end,
  function(draw, world) world.places[1] = draw(1, 4) end,
  function(draw, world) world.failsAt = draw(1, LENGTH) end,
  function(draw) core.large(draw(2, 9)) end, -- which may first show in the sweep
  function(_, world) world.module = not world.module and nn.Tanh():type(world.calls:type()) end,
}

describe("a random function that changes at random calls", function()
  local large
  setup(function()
    large = core.large(2) -- so that even these small values are taken back
  end)
  teardown(function()
    core.large(large)
  end)

  local calls, followedCalls = 0, 0
  for seed = 1, SEEDS do
    it("gives what a new gt.grad does, seed " .. seed, function()
      local class = CLASSES[seed % 3 == 0 and (not support.onGpu or seed <= 6) and 2 or 1]
      local kept, fresh, draw = newWorld(seed, class), newWorld(seed, class), plain.generator(seed)
      local gradient, followed = watched(kept.f)
      for turn = 1, CALLS do
        local change = draw() < 0.2 and draw(1, 1 << 20)
        for _, world in ipairs({ kept, fresh }) do
          local changing = plain.generator(change or 0)
          world.failsAt = nil
          if change then
            pick(changing, CHANGES)(changing, world)
          end
        end
        torch.manualSeed(seed)
        local p = { torch.rand(3, 3):type(class), torch.rand(2, 3):type(class) }
        local x = torch.rand(kept.rows, 3):type(class)
        torch.manualSeed(turn)
        local expected = { pcall(gt.grad(fresh.f), p, x) }
        torch.manualSeed(turn)
        local actual = { pcall(gradient, p, x) }
        assert.equal(not kept.failsAt, expected[1], expected[2])
        assert.equal(expected[1], actual[1], actual[2])
        assertSame({ expected, fresh.calls }, { actual, kept.calls })
        calls, followedCalls = calls + 1, followedCalls + (followed() and 1 or 0)
      end
    end)
  end

  it("has followed in many of those calls", function()
    assert.is_true(followedCalls >= calls / 3)
  end)
end)
