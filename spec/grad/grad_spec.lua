local gt = require("gt")
local support = require("spec.support")

local function vector(...)
  return torch.DoubleTensor({ ... })
end

local function squares(x)
  return torch.cmul(x, x):sum()
end

-- The error must name the line on which `f` starts, so write the fault there.
local function refuses(pattern, f, ...)
  local ok, message = pcall(gt.grad(f), ...)
  assert.is_false(ok)
  assert.matches(pattern, message)
  assert.matches(("grad_spec.lua:%d: "):format(debug.getinfo(f, "S").linedefined), message, 1, true)
end

describe("gt.grad", function()
  it("gives gradients in the form of its first argument, and then the results", function()
    local gradient = gt.grad(function(p, x, label)
      return squares(p.layers[1].w + x) * p.scale, { p.layers[1].w * 2 }, label
    end)
    local p = {
      layers = { { w = vector(1, 2), unused = vector(5) } },
      scale = 3,
      ids = torch.LongTensor({ 1 }),
    }
    local gradients, loss, more, label = gradient(p, vector(1, 1), "text")
    assert.all_close({ 12, 18 }, gradients.layers[1].w)
    assert.all_close({ 0 }, gradients.layers[1].unused)
    assert.is_nil(gradients.scale)
    assert.is_nil(gradients.ids)
    assert.equal(39, loss[1])
    assert.all_close({ 2, 4 }, more[1])
    assert.equal("text", label)
  end)

  for _, target in ipairs(support.targets()) do
    it("gives results that no later call overwrites, on " .. target.name, function()
      local gradient, kept =
        gt.grad(function(x)
          local doubled = x * 2
          return squares(doubled), doubled
        end), {}
      for i = 1, 4 do
        kept[i] = { gradient(target.tensor({ i, 1 })) }
      end
      for i, results in ipairs(kept) do
        assert.all_close({ 8 * i, 8 }, results[1])
        assert.all_close({ 4 * i * i + 4 }, results[2])
        assert.all_close({ 2 * i, 2 }, results[3])
      end
    end)
  end

  for _, class in ipairs({ "torch.DoubleTensor", "torch.CudaDoubleTensor" }) do
    it("follows an argument that becomes strided after many calls, on " .. class, function()
      local function loss(w, x)
        return (w * x):tanh():sum()
      end
      local gradient = gt.grad(loss)
      for call = 1, 6 do
        local w, x = torch.randn(3, 3):type(class), torch.randn(3, 3):type(class)
        w = call > 4 and w:t() or w
        assert.all_close(gt.grad(loss)(w, x), (gradient(w, x)), 1e-12)
      end
    end)

    it("follows what changes between repeated calls, on " .. class, function()
      local settings
      local function loss(p, x)
        local h = gt.linear(x, p.w):mul(settings.factor):add(torch.randn(3):typeAs(x)):tanh()
        h = gt.softmax(h:narrow(1, settings.first, 2), settings.dim)
        return torch.cmul(h, settings.frozen and gt.detach(p.b) or p.b):pow(2):sum()
      end
      local gradient, data = gt.grad(loss), torch.randn(40, 2):type(class)
      settings = { factor = 1, first = 1, dim = 2 }
      for key, value in pairs({ factor = 2, first = 2, dim = 1, frozen = true }) do
        for turn = 1, 7 do
          settings[key] = turn == 5 and value or settings[key]
          local p = { w = torch.randn(3, 2):type(class), b = torch.randn(3):type(class) }
          local function by(f)
            torch.manualSeed(turn)
            return gt.flatten((f(p, data:narrow(1, 4 * turn, 3))))
          end
          assert.all_close(by(gt.grad(loss)), by(gradient), 1e-12)
        end
      end
    end)
  end

  it("counts a tensor from outside as a constant, even the argument itself", function()
    local w = vector(3, 4)
    assert.all_close(w, (gt.grad(function(p, x)
      return torch.cmul(p, w):sum() + squares(x)
    end)(w, w)))
  end)

  it("keeps nested calls apart", function()
    local inner = gt.grad(function(y, x)
      return (x + y):sum()
    end)
    assert.all_close({ 1 }, (gt.grad(function(x)
      local slope = gt.grad(function(y)
        return (x + y):sum()
      end)(x)
      return torch.cmul(x, slope):cmul((inner(x, x))):sum()
    end)(vector(5))))
  end)

  it("nests to the third order, and inside gt.trace", function()
    local function derivative(f)
      return function(x)
        return gt.grad(f)(x):sum()
      end
    end
    local third = derivative(derivative(derivative(function(x)
      return torch.pow(x, 5):sum()
    end)))
    assert.equal(240, third(vector(2)))
    assert.equal(240, gt.trace(third)(vector(2))[1])
  end)

  it("follows writes into buffers from outside, and functions that were cached", function()
    local buffer, mm, running = torch.Tensor(1, 1), torch.mm, vector(0)
    local gradient = gt.grad(function(x)
      mm(buffer, x:view(1, 2), x:view(2, 1))
      running:add(gt.detach(buffer):sum())
      return buffer:pow(2):sum()
    end)
    for turn = 1, 3 do
      assert.all_close({ 20, 40 }, (gradient(vector(1, 2))))
      assert.equal(5 * turn, running[1])
    end
    assert.equal(25, buffer:sum())
  end)

  it("runs any Lua: branches on values, coroutines, pcall and print", function()
    local shown
    local gradient = gt.grad(function(x, labels)
      assert.is_false(pcall(torch.mm, x, x))
      shown = tostring(x * 2)
      local next = coroutine.wrap(function()
        coroutine.yield(x[labels[1]])
      end)
      return x:sum() > 0 and next() ^ 2 or -x:sum()
    end)
    assert.all_close({ 0, 6 }, (gradient(vector(1, 3), vector(2))))
    assert.equal(tostring(vector(2, 6)), shown)
    assert.all_close({ -1, -1 }, (gradient(vector(1, -3), vector(2))))
  end)

  it("leaves plain tensors as Torch7 has them, also after an error", function()
    assert.is_false(pcall(gt.grad(error), vector(1)))
    assert.all_close({ { 2 }, { 4 } }, vector(1, 2):view(2, 1) + vector(1, 2):view(1, 2))
    assert.equal(3, vector(1, 2):sum())
  end)

  it("lets a count divide a loss of another class", function()
    local gradients, loss = gt.grad(function(x)
      local chosen = x:gt(0)
      return x[chosen]:sum() / chosen:sum() + x[x:gt(9)]:sum()
    end)(torch.FloatTensor({ 1, -1, 3 }))
    assert.all_close({ 0.5, 0, 0.5 }, gradients)
    assert.equal("torch.FloatTensor", loss:type())
  end)

  it("gives only the element that arrives a gradient, where indices repeat", function()
    local gradients, _, result = gt.grad(function(x)
      local y = torch.zeros(2):indexCopy(1, torch.LongTensor({ 1, 1 }), x)
      return y:sum(), y
    end)(vector(3, 4))
    assert.equal(result[1], gradients:dot(vector(3, 4)))
    assert.equal(1, gradients:sum())
  end)

  it("gives a norm of zeros a gradient of zeros", function()
    assert.all_close({ 0, 0 }, (gt.grad(function(x)
      return x:norm() + x:std() + x:norm(3)
    end)(vector(0, 0))))
  end)

  it("moves gradients back between classes and devices", function()
    assert.all_close({ 2, 4 }, (gt.grad(function(x)
      return squares(x:cuda():cudaHalf())
    end)(vector(1, 2))))
  end)

  -- stylua: ignore
  it("raises, naming the line, rather than lose a gradient", function()
    local x, twice = vector(1, 2), gt.pointwise("twice(tensor x)", "2 * x")
    refuses("'histc' has no gradient", function(p) return torch.histc(p, 2):sum() end, x)
    refuses("'eig' has no gradient", function(p) return torch.eig(torch.diag(p)):sum() end, x)
    refuses("'twice' has no gradient; give it one with gt.withGradient",
      function(p) return twice(p):sum() end, x)
    refuses("'apply' has no gradient", function(p) return p:clone():apply(math.sin):sum() end, x)
    refuses("'totable' has no gradient", function(p) return p:totable()[1] end, x)
    refuses("'save' has no gradient", function(p) return torch.deserialize(torch.serialize(p)):sum() end, x)
    refuses("storage is not available", function(p) return p:storage()[1] end, x)
    refuses("number expected", function(p) return math.exp(p:sum()) end, x)
    refuses("no gradient for a number", function(p) return torch.rand(2):uniform(0, p[1]):sum() end, x)
    refuses("must not write to its arguments", function(p) return p:mul(2):sum() end, x)
    refuses("must not write to its arguments",
      function(p, y) y:narrow(1, 1, 1)[1] = 0 return p:sum() end, x, vector(1))
    refuses("must not write to its arguments", function(p) x:zero() return p:sum() end, x)
    refuses("do not broadcast", function(p) return (p + torch.ones(3)):sum() end, x)
    refuses("does not broadcast into", function(p) return p:clone():add(torch.ones(2, 2)):sum() end, x)
    refuses("overlap in memory", function(p) return (p * 1):view(2, 1):expand(2, 2):mul(2):sum() end, x)
    assert.all_close({ 1, 2 }, x)
    assert.error_matches(function() gt.grad(torch.exp)(x) end, "first result to have one element")
    assert.error_matches(function() gt.grad(squares)(3) end, "a tensor or a table of them")
  end)

  it("runs a call with no rule if no gradient reaches it", function()
    local gradients, _, counts = gt.grad(function(x)
      return squares(x), torch.histc(x, 2)
    end)(vector(1, 2))
    assert.all_close({ 2, 4 }, gradients)
    assert.all_close({ 1, 1 }, counts)
  end)

  -- stylua: ignore
  it("refuses a traced value after its call", function()
    local leaked = {}
    gt.grad(function(x) leaked = { x, x * 2, (x * 2):narrow(1, 1, 1) } return x:sum() end)(vector(1, 2))
    for _, value in ipairs(leaked) do
      for _, use in ipairs({ torch.exp, tostring, value.clone, function(v) return v[1] end }) do
        assert.matches("grad_spec.lua:%d+: .*is used outside it", (select(2, pcall(use, value))))
      end
      refuses("traced by another call", function(x) return (x + value):sum() end, vector(1, 2))
      assert.error_matches(function() gt.grad(squares)(value) end, "is used outside it")
    end
  end)
end)

describe("gt.trace", function()
  it("broadcasts and reduces to tensors", function()
    local total, grid = gt.trace(function(a, b)
      local sums = a:view(2, 1) + b
      return torch.zeros(2, 2):add(sums):sum(), sums
    end)(vector(1, 2), vector(10, 20))
    assert.all_close({ 66 }, total)
    assert.all_close({ { 11, 21 }, { 12, 22 } }, grid)
  end)
end)

describe("gt.detach", function()
  it("stops a gradient, and lets a value be read", function()
    local seen
    assert.all_close({ 3 }, (gt.grad(function(x)
      seen = gt.detach(x:sum())[1]
      return torch.cmul(x, gt.detach(x)):sum()
    end)(vector(3))))
    assert.equal(3, seen)
  end)
end)

describe("gt.withGradient", function()
  it("gives a gt.pointwise op its gradient", function()
    local slope =
      gt.pointwise("capSlope(tensor g, tensor y, number cap)", "g * (1 - y * y / (cap * cap))")
    local softcap = gt.withGradient(
      gt.pointwise("cap(tensor x, number cap)", "cap * tanh(x / cap)"),
      function(g, y, _, cap)
        return slope(g, y, cap)
      end
    )
    local function loss(x)
      return softcap(x, 2):sum()
    end
    assert.all_close({ 1, 1 - torch.tanh(0.5) ^ 2 }, gt.grad(loss)(vector(0, 1)), 1e-12)
    assert.equal(2 * torch.tanh(0.5), softcap(vector(1), 2)[1])
    assert.error_matches(function()
      gt.grad(function(x)
        return gt.grad(loss)(x):sum()
      end)(vector(1))
    end, "'capSlope' has no gradient")
  end)

  it("takes tables and several results, and checks what comes back", function()
    local wrong = false
    local pair = gt.withGradient(function(p)
      return p.a * 2, p.b * 3
    end, function(g)
      return { a = g[1] * 20, b = wrong and torch.ones(5) or g[2] * 30 }
    end)
    local gradient = gt.grad(function(p)
      return pair(p):sum()
    end)
    local p = { a = vector(1, 1), b = vector(1, 1) }
    assert.all_close({ 20, 20 }, gradient(p).a)
    assert.all_close({ 0, 0 }, gradient(p).b)
    wrong = true
    local _, message = pcall(gradient, p)
    assert.matches("grad_spec.lua:%d+: gt.withGradient: expected the gradient of a 2 ", message)
  end)
end)

describe("gt.flatten", function()
  it("lays parameters out as gt.grad lays their gradients, for optim", function()
    local p = { z = vector(1, 2), a = { vector(3), torch.DoubleTensor({ { 4, 5 } }):t() } }
    local weights = gt.flatten(p)
    assert.all_close({ 3, 4, 5, 1, 2 }, weights)
    optim.sgd(function()
      local gradients, loss = gt.grad(function(q)
        return squares(q.z) + q.a[2]:sum()
      end)(p)
      local flat = gt.flatten(gradients)
      assert.equal(gradients.z:storage(), flat:storage())
      return loss[1], flat
    end, weights, { learningRate = 0.5 })
    assert.all_close({ 0, 0 }, p.z)
    assert.all_close({ { 3.5 }, { 4.5 } }, p.a[2])
  end)
end)
