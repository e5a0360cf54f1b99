local support = require("spec.support")

-- References work on nested lists.
local function build(rows, columns, element)
  local out = {}
  for i = 1, rows do
    out[i] = {}
    for j = 1, columns do
      out[i][j] = element(i, j)
    end
  end
  return out
end

local function listed(m)
  return torch.isTensor(m) and m:totable() or m
end

local function transposed(m)
  m = listed(m)
  return build(#m[1], #m, function(i, j)
    return m[j][i]
  end)
end

local function product(a, b, ...)
  a, b = listed(a), listed(b)
  local out = build(#a, #b[1], function(i, j)
    local sum = 0
    for k = 1, #b do
      sum = sum + a[i][k] * b[k][j]
    end
    return sum
  end)
  return ... and product(out, ...) or out
end

local function diagonal(values)
  values = listed(values)
  return build(#values, #values, function(i, j)
    return i == j and values[i] or 0
  end)
end

local A = { { 4, -2, 1 }, { 1, 3, -1 }, { 2, 0, 5 } }
local SPD = { { 4, 1, 2 }, { 1, 5, 0 }, { 2, 0, 6 } }
local TALL = { { 1, 2 }, { 3, -1 }, { 0, 4 } }
local B = { { 1, 2 }, { 0, -1 }, { 3, 1 } }
local IDENTITY = diagonal({ 1, 1, 1 })

describe("linear algebra", function()
  for _, target in ipairs(support.targets()) do
    local T = target.tensor
    local function same(expected, actual)
      assert.all_close(expected, actual, 2 * target.tolerance)
    end

    it("solves systems on " .. target.name, function()
      same(B, product(A, (torch.gesv(T(B), T(A)))))
      same(IDENTITY, product(A, torch.inverse(T(A))))
      same(B, product({ { 4, -2, 1 }, { 0, 3, -1 }, { 0, 0, 5 } }, (torch.trtrs(T(B), T(A)))))
      local x = torch.trtrs(T(B), T(A), "L", "T", "U")
      same(B, product({ { 1, 1, 2 }, { 0, 1, 0 }, { 0, 0, 1 } }, x))
      local wide = transposed(TALL)
      same(product(wide, B), product(wide, TALL, (torch.gels(T(B), T(TALL)))))
      same({ { 1 }, { 2 } }, product(wide, (torch.gels(T({ 1, 2 }), T(wide)))))
    end)

    it("finds and uses Cholesky factors on " .. target.name, function()
      for _, side in ipairs({ "U", "L" }) do
        local function squared(factor)
          local upper = side == "U" and factor or transposed(factor)
          return product(transposed(upper), upper)
        end
        local factor = torch.potrf(T(SPD), side)
        same(SPD, squared(factor))
        same(B, product(SPD, torch.potrs(T(B), factor, side)))
        same(IDENTITY, product(SPD, torch.potri(factor, side)))
        local pivoted, pivots = torch.pstrf(T(SPD), side)
        assert.same({ 3, 2, 1 }, pivots:totable())
        same({ { 6, 0, 2 }, { 0, 5, 1 }, { 2, 1, 4 } }, squared(pivoted))
      end
    end)

    it("finds eigenvalues and singular values on " .. target.name, function()
      local values, vectors = torch.symeig(T(SPD), "V")
      same(SPD, product(vectors, diagonal(values), transposed(vectors)))
      same({ 1, 3 }, (torch.symeig(T({ { 2, 0 / 0 }, { 1, 2 } }), "N", "L")))
      same({ { 0, 2 }, { 0, -2 } }, (torch.eig(T({ { 0, -4 }, { 1, 0 } }))))
      local real = { { 1, 2 }, { 4, 3 } }
      values, vectors = torch.eig(T(real), "V")
      same({ { -1, 0 }, { 5, 0 } }, values)
      same(product(real, vectors), product(vectors, diagonal({ -1, 5 })))
      for _, m in ipairs({ TALL, transposed(TALL) }) do
        local u, s, v = torch.svd(T(m))
        same(m, product(u, diagonal(s), transposed(v)))
      end
      local u = torch.svd(T(TALL), "A")
      same(IDENTITY, product(u, transposed(u)))
    end)

    it("finds QR factors on " .. target.name, function()
      for _, m in ipairs({ TALL, transposed(TALL) }) do
        local q, r = torch.qr(T(m))
        same(m, product(q, r))
        same(diagonal({ 1, 1 }), product(transposed(q), q))
        assert.equal(0, r[2][1])
      end
      local reflectors, tau = torch.geqrf(T(A))
      local q = torch.orgqr(reflectors, tau)
      same(torch.qr(T(A)), q)
      same(product(q, B), torch.ormqr(reflectors, tau, T(B)))
      same(product(A, transposed(q)), torch.ormqr(reflectors, tau, T(A), "R", "T"))
    end)
  end

  it("works in place, and keeps the neighbours of a result that is a view", function()
    local a, b = torch.Tensor(A), torch.Tensor(B)
    assert.equal(b, (torch.gesv(b, a, b, a)))
    assert.all_close(B, product(A, b), 1e-12)
    assert.same({ 1, 3 }, b:stride():totable())
    local whole = torch.zeros(3, 4)
    torch.inverse(whole:narrow(2, 1, 3), torch.eye(3))
    assert.all_close(torch.eye(3, 4), whole)
  end)

  it("names what is wrong, and leaves the results alone", function()
    local result, ones, tall = torch.Tensor({ 7 }), torch.ones(2, 2), torch.Tensor(TALL)
    for _, row in ipairs({
      { "singular", "inverse", ones },
      { "singular", "gesv", ones, ones },
      { "singular", "potrs", ones, torch.zeros(2, 2) },
      { "order 2 is not positive definite", "potrf", ones },
      { "rank 1 of 2", "pstrf", ones },
      { "square matrix, got size 3x2", "eig", tall },
      { "with 2 rows, got size 3x2", "gesv", tall, ones },
      { "finite elements, got inf", "svd", ones / 0 },
      { "'U' or 'L' as an option, got 'X'", "potrf", ones, "X" },
      { "at most 2 elements", "orgqr", tall, torch.ones(3) },
      { "with 3 rows", "ormqr", tall, torch.ones(2), ones },
      { "floating%-point", "inverse", ones:long() },
      { "expected a matrix", "qr", torch.Tensor() },
    }) do
      assert.error_matches(function()
        torch[row[2]](result, table.unpack(row, 3))
      end, row[1])
      assert.all_close({ 7 }, result)
    end
  end)
end)
