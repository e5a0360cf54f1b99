-- Sizes at which Cuda tensors take another way than small ones do, against the CPU's results.
local support = require("spec.support")
require("cutorch")

describe("linear algebra on large Cuda matrices", function()
  for class, tolerance in pairs({ ["torch.CudaTensor"] = 2e-4, ["torch.CudaDoubleTensor"] = 1e-10 }) do
    local function random(rows, columns)
      return torch.randn(rows, columns):type(class)
    end
    local function same(expected, actual)
      assert.equal(class, actual:type())
      assert.all_close(
        expected:double(),
        actual:double(),
        tolerance * math.max(1, expected:clone():abs():max())
      )
    end
    local function definite()
      local a = random(70, 70)
      return a * a:t() / 70 + torch.eye(70):type(class)
    end

    it("solves systems in " .. class, function()
      local a, b, tall = definite(), random(70, 3), random(120, 70)
      local calls = {
        { "gesv", b, a },
        { "inverse", a },
        { "trtrs", b, a },
        { "trtrs", b, a, "L", "T", "U" },
        { "gels", random(120, 2), tall },
        { "gels", b, tall:t() },
        { "potrf", a },
        { "potrf", a, "L" },
        { "potrs", b, torch.potrf(a) },
        { "potri", torch.potrf(a, "L"), "L" },
        { "pstrf", a },
        { "symeig", a, "N", "L" },
      }
      for _, call in ipairs(calls) do
        local onHost = {}
        for i = 2, #call do
          onHost[i - 1] = torch.isTensor(call[i]) and call[i]:double() or call[i]
        end
        same(torch[call[1]](table.unpack(onHost)), (torch[call[1]](table.unpack(call, 2))))
      end
    end)

    it("factorises in " .. class, function()
      local a = definite()
      local values, vectors = torch.symeig(a, "V")
      same(a, vectors * torch.diag(values) * vectors:t())
      local flat = random(120, 2) * random(2, 70)
      for _, m in ipairs({ random(120, 70), random(70, 120), flat }) do
        local u, s, v = torch.svd(m)
        same(m, u * torch.diag(s) * v:t())
        same(select(2, torch.svd(m:double())), s)
        u, s, v = torch.svd(m, "A")
        assert.equal(70, s:size(1))
        same(torch.eye(m:size(1)), u:t() * u)
        same(torch.eye(m:size(2)), v:t() * v)
        local q, r = torch.qr(m)
        same(m, q * r)
        local reflectors, tau = torch.geqrf(m)
        same(q, torch.orgqr(reflectors, tau))
        same(r, torch.ormqr(reflectors, tau, m, "L", "T"):narrow(1, 1, 70))
      end
    end)

    it("names what is wrong with a matrix in " .. class, function()
      local a = definite()
      a:select(2, 9):zero()
      assert.error_matches(function()
        torch.inverse(a)
      end, "singular: diagonal element 9 ")
      assert.error_matches(function()
        torch.potrf(a)
      end, "leading minor of order 9 ")
      a[3][5] = math.huge
      assert.error_matches(function()
        torch.svd(a)
      end, "got inf in row 3, column 5")
    end)
  end
end)

describe("on a device,", function()
  it("randperm of many numbers gives each once, in an order that follows the seed", function()
    local function draw(seed)
      torch.manualSeed(seed)
      return torch.CudaLongTensor():randperm(40000):long()
    end
    local order, sorted = draw(1), torch.LongTensor():range(1, 40000)
    assert.is_true(order:sort():equal(sorted) and order:equal(draw(1)))
    assert.is_true(order:eq(draw(2)):sum() < 10 and order:eq(sorted):sum() < 10)
  end)

  it("many draws without replacement have the right odds", function()
    torch.manualSeed(1)
    local weights = torch.ones(4000, 12)
    weights:select(2, 1):fill(10)
    weights:select(2, 5):zero()
    local drawn = torch.multinomial(weights:cuda(), 11):long()
    assert.all_close(
      torch.Tensor({ { 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12 } }):expand(4000, 11),
      drawn:sort(2):double()
    )
    assert.near(1 / 2, drawn:select(2, 1):eq(1):sum() / 4000, 0.03)
    assert.near(1 / 2 * 10 / 19, drawn:select(2, 2):eq(1):sum() / 4000, 0.03)
  end)

  if not support.onGpu then
    pending("lines that several blocks of a GPU share are ordered and summed as on the CPU")
    return
  end
  for _, kind in ipairs({ "Float", "Half", "Byte", "Long" }) do
    it(("long lines of %ss are ordered and summed as on the CPU"):format(kind), function()
      for _, size in ipairs({ { 1, 3300001 }, { 3, 140000 }, { 900, 4500 } }) do
        local x = torch.randn(size[1], size[2]):mul(40):add(100):type("torch." .. kind .. "Tensor")
        local onCard = x:type("torch.Cuda" .. kind:gsub("Float", "") .. "Tensor")
        local calls = {
          { "sort", 2, true },
          { "topk", 50, 2, true },
          { "topk", math.min(5000, size[2]), 2 },
          { "median", 2 },
          { "mode", 2 },
        }
        for _, call in ipairs(calls) do
          local values, places = torch[call[1]](x, table.unpack(call, 2))
          local gotValues, gotPlaces = torch[call[1]](onCard, table.unpack(call, 2))
          assert.is_true(
            places:equal(gotPlaces:long()) and values:equal(gotValues:typeAs(x)),
            call[1]
          )
        end
        assert.is_true(x:gt(90):nonzero():equal(onCard:gt(90):nonzero():long()))
        assert.is_true(x:long():cumsum(2):equal(onCard:cudaLong():cumsum(2):long()))
        assert.is_true(x:float():histc(77, 20, 174):equal(onCard:cuda():histc(77, 20, 174):float()))
      end
    end)
  end
end)
