local harness = require("spec.nn.harness")

local values = harness.values
local a, b, c = values(3, 4), values(3, 4), values(3, 4)
local gates = values(3, 2)

-- A reference that is an expression in the input's entries p, q and r, and the layer.
local function from(formula)
  local apply = load("local layer, p, q, r = ... return " .. formula, formula)
  return function(input, layer)
    return apply(layer, table.unpack(input))
  end
end

local function byRow(formula)
  return function(input)
    return harness.tabulate({ 3 }, function(n)
      return formula(input[1][n], input[2][n])
    end)
  end
end

local function cosine(p, q)
  return p:dot(q) / (p:norm() * q:norm())
end

local function cubic(p, q)
  return p:dist(q, 3)
end

local function mixed(input)
  return harness.tabulate({ 3, 4 }, function(n, k)
    return input[1][n][1] * a[n][k] + input[1][n][2] * b[n][k]
  end)
end

local stacked = torch.cat(a:view(3, 4, 1), b:view(3, 4, 1), 3)
local sides = nn.ParallelTable():add(nn.Linear(4, 2)):add(nn.Exp())

require("spec.nn.catalogue")({
  { nn.SelectTable(-1), { a, { b, c } }, from("q") },
  { nn.NarrowTable(2, 2), { a, b, { c } }, from("{ q, r }") },
  { nn.FlattenTable(), { { a, { b } }, c }, from("{ p[1], p[2][1], q }") },
  { nn.ZipTable(), { { a, b }, { c, gates } }, from("{ { p[1], q[1] }, { p[2], q[2] } }") },
  { nn.ZipTableOneToMany(), { a, { b, c } }, from("{ { p, q[1] }, { p, q[2] } }") },
  { nn.CAddTensorTable(), { a, { b, c } }, from("{ p + q[1], p + q[2] }") },
  { nn.CSubTable(), { a, b }, from("p - q") },
  { nn.CDivTable(), { a, torch.abs(b) + 1 }, from("p:cdiv(q)") },
  { nn.CMaxTable(), { a, b, c }, from("p:cmax(q):cmax(r)") },
  { nn.CMinTable(), { a, b, c }, from("p:cmin(q):cmin(r)") },
  { nn.MixtureTable(), { gates, { a, b } }, mixed },
  { nn.MixtureTable(3), { gates, stacked }, mixed, "of a tensor" },
  { nn.MM(true), { a, gates }, from("p:t() * q") },
  {
    nn.MM(false, true),
    { values(1, 3, 4), values(1, 2, 4) },
    from("torch.bmm(p, q:transpose(2, 3))"),
    "of batches",
  },
  { nn.MV(), { a, values(4) }, from("p * q") },
  { nn.MV(true), { values(1, 3, 4), values(1, 3) }, from("q * p[1]"), "of batches" },
  { nn.DotProduct(), { a, b }, byRow(torch.dot) },
  { nn.PairwiseDistance(3), { a, b }, byRow(cubic) },
  { nn.CosineDistance(), { a, b }, byRow(cosine) },
  { sides, { a, b }, from("{ layer:get(1):forward(p), q:exp() }") },
  { nn.MapTable(nn.Tanh()), { a, b, c }, from("{ p:tanh(), q:tanh(), r:tanh() }") },
})

describe("nn.MapTable", function()
  it("applies the gradient of its clones once, and drops them with its state", function()
    local map, one = nn.MapTable(nn.Mul()), torch.ones(1)
    map:get(1).weight:fill(10)
    map({ one, one * 2 }, { one, one })
    map:updateParameters(1)
    assert.all_close({ 7 }, map:get(2).weight)
    assert.equal(1, map:clearState():size())
  end)
end)

describe("nn.CMaxTable", function()
  it("gives the gradient of a tie to the first", function()
    harness.allClose({ b, b * 0 }, select(2, nn.CMaxTable()({ a, a }, b)))
  end)
end)
