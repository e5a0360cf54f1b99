local core = require("gtrun.core")
local counted = require("spec.support.counted")
local gt = require("gt")
local helpers = require("spec.extend.helpers")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

local softcap = gt.pointwise("softcap(tensor x, number cap)", "cap * tanh(x / cap)")
-- Its parameters have the names of others in the generated code.
local blend = gt.pointwise(
  "blend(number k1, tensor b, number N, tensor a)",
  [[
  real j = 1 / 2; // not C's integer division
  real i = b > a ? k1 : -N; /* a comment; with a semicolon */
  j * i + a;
]]
)

-- Every function, with the values at x = 0.5.
local CALLS = {
  { "acos(x) + asin(x) + atan(x)", math.pi / 2 + math.atan(0.5) },
  { "cosh(acosh(2)) + sinh(asinh(x)) + tanh(atanh(x))", 3 },
  { "cbrt(8) + sqrt(9) + rsqrt(4) + pow(x, 3) + hypot(3, 4)", 10.625 },
  { "ceil(x) + floor(-x) + round(x) + rint(x) + trunc(1.7f)", 2 },
  { "cos(x) + sin(x) + tan(x)", math.cos(0.5) + math.sin(0.5) + math.tan(0.5) },
  { "erf(x) + erfc(x) + lgamma(3) + tgamma(4) + sigmoid(0)", 7.5 + math.log(2) },
  { "exp(x) - expm1(x) + exp2(3) + log(M_E) + log10(1e+2) + log2(8)", 15 },
  { "log1p(x) + atan2(x, -1)", math.log(1.5) + math.atan(0.5, -1) },
  { "abs(-x) + fabs(x) + max(x, 1) + min(x, 0) + fmax(x, 2) + fmin(x, 2)", 4.5 },
  { "copysign(2, -x) + fdim(3, x) + fmod(7, 4) + remainder(7, 4) + fma(x, 4, 1)", 5.5 },
  { "isnan(NAN) + isinf(-INFINITY) + isfinite(x) + isnan(x) + !x + M_PI", 3 + math.pi },
  { "expf(0) + fmaxf(x, 0.f) + clamp(7, 0, 2) + signbit(-x) + M_SQRT2 * M_SQRT1_2", 5.5 },
  { "(int)(x * -7) + (long long)(x * 15) / 2 + (int)7.9 % 4 + float(3) / 2 + (bool)x", 5.5 },
  { "((x > 0) & (x < 1)) + (x < 0 | false) + true + 1u + 1.0L + 0x1p-1 + 0xf + 2f", 21.5 },
  { "isinf((x > 0) / (x < 0)) + (x <= .5 && x >= 0x1 || x != 1) - -(x == 0.5)", 3 },
}

local branching = gt.pointwise(
  "branching(tensor x, number k)",
  [[
  const float half = x / 2, one = 1;
  int steps = x * 3;
  real y;
  steps /= 2;
  if (x < 0)
    return -one;
  else if (x < k) {
    real square = x * x;
    y = square;
  } else
    y = half;
  y *= 1 + 1;
  return y + steps;
]]
)
local precise = gt.pointwise("precise(tensor x)", "((double)x + 1e-10 - x) * 1e10")

local terms, expected = {}, 0
for i, call in ipairs(CALLS) do
  terms[i], expected = ("%d * (%s)"):format(i, call[1]), expected + i * call[2]
end
local everything = gt.pointwise("everything(tensor x)", table.concat(terms, " + "))

describe("gt.pointwise", function()
  for _, target in ipairs(support.targets()) do
    it("makes an op for " .. target.name, function()
      local x = target.tensor({ { 0, -900 }, { 2, 900 } })
      assert.all_close({ { 0, 1.5231883119115 }, { -2, 2 } }, softcap(x:t(), 2), target.tolerance)
      local y = target.tensor({ 1, 2, 3, 4 })
      assert.equal(y, blend(y, 10, x, 4, y))
      assert.all_close({ { -1, 0 }, { 1, 9 } }, y)
      assert.equal(0, softcap(target.tensor(), 1):dim())
    end)

    it("takes statements, and computes in double if asked, on " .. target.name, function()
      assert.all_close({ -1, 0.5, 6.5, 7 }, branching(target.tensor({ -2, 0.5, 1.5, 3 }), 2))
      assert.all_close({ 1 }, precise(target.tensor({ 1 })), 1e-5)
    end)

    if target.kind == "Float" or target.kind == "Double" then
      it("has every function that the manual lists on " .. target.name, function()
        local y = everything(target.tensor(37, 2):fill(0.5):select(2, 1))
        assert.all_close(torch.Tensor(37):fill(expected), y, target.tolerance)
      end)

      it("agrees with the same formula built in on " .. target.name, function()
        local x = target.tensor(torch.linspace(-9, 9, 40961))
        local y = gt.pointwise("f(tensor x)", "1 / (1 + exp(-x))")(x)
        assert.all_close(0, y:csub(torch.sigmoid(x)):abs():max(), target.tolerance / 50)
      end)
    end
  end

  it("fuses with its neighbours, and replays with new numbers", function()
    local x, y = torch.CudaTensor({ 1, 2, 3 }), torch.CudaTensor(3)
    local other, totals = torch.CudaTensor({ 0 }), {}
    local counts = counted(function()
      for i = 1, 4 do
        other:add(1)
        totals[i] = blend(y, i, softcap(y, y:mul(x, 100), 2), 0, x):add(1):sum()
      end
    end)
    assert.same({ 9.5, 10, 10.5, 11 }, totals)
    assert.same({ 24, 8, 3 }, { counts.ops, counts.launches, counts.replayedSegments })
  end)

  it("keeps apart two formulas of one name and shape", function()
    local x = torch.CudaTensor({ 3 })
    assert.equal(6, gt.pointwise("f(tensor x)", "x + x")(x)[1])
    assert.equal(9, gt.pointwise("f(tensor x)", "x * x")(x)[1])
    assert.equal(4, gt.pointwise("f(tensor x)", "x // to the end of a line\r+ 1")(x)[1])
    assert.equal(softcap, gt.pointwise("softcap(tensor x, number cap)", "cap * tanh(x / cap)"))
  end)

  it("takes six tensors and eight numbers, and no more", function()
    local list, products, arguments = {}, {}, {}
    for i = 1, 14 do
      list[i], products[i] = (i > 8 and "tensor p" or "number p") .. i, ("%d * p%d"):format(i, i)
      arguments[i] = i > 8 and torch.CudaTensor({ i }) or i
    end
    local head, formula = "f(" .. table.concat(list, ", "), table.concat(products, " + ")
    assert.equal(1015, gt.pointwise(head .. ")", formula)(table.unpack(arguments))[1])
    refuses("got 7 and 8", gt.pointwise, head .. ", tensor z)", formula)
    refuses("got 6 and 9", gt.pointwise, head .. ", number z)", formula)
    refuses("expected 1 to 6 tensors", gt.pointwise, "f(number k)", "k")
  end)

  it("points at the line of a mistake", function()
    local file, line = helpers.place(6)
    refuses(("%s:%d: gt.pointwise: f: 'tnah' is not a"):format(file, line), function()
      gt.pointwise(
        "f(tensor x)",
        [[
        real y = x * x;
        y + tnah(x)
      ]]
      )
    end)
    for formula, text in pairs({
      ["x ^ 2"] = "got '^'; write pow(a, b)",
      ["x + * 2"] = "expected a value, got '*'",
      ["(x + 1"] = "expected ')', got the end",
      ["x ? 1"] = "expected ':', got the end",
      ["x = 1"] = "expected a value, got the end",
      ["y = x"] = "'y' is not declared",
      ["x ** 2"] = "got '**'; write pow(a, b)",
      ["x % 2"] = "write fmod(a, b)",
      ["x // 2"] = "// starts a comment",
      ["0 < x < 1"] = "write a < b && b < c",
      ["(int)x & 1"] = "no operations on bits",
      ["010"] = "as octal",
      ["0x1.8"] = "'0x1.8' is not a number",
      ["math.exp(x)"] = "write functions with no prefix",
      ["x[0]"] = "stands for one element",
      ["for (;;) x"] = "has no loops",
      ["x; 1"] = "expected the end after the result",
      ["if (x) return 1;"] = "expected a value, got the end",
      ["if (x) x; else 0;"] = "expected an assignment, if or return",
      ["if (x) { real t = 1; } t"] = "'t' is not a parameter",
      ["if (x) { return 1;"] = "expected '}', got the end",
      [("("):rep(300) .. "x" .. (")"):rep(300)] = "nests too deeply",
      ["--x"] = "expected a value, got '--'",
      ["pow(x)"] = "pow takes 2 arguments, got 1",
      ["1.2.3"] = "'1.2.3' is not a number",
      ["1e999"] = "'1e999' is not a number",
      ["real x = 1; x"] = "expected a new name, got 'x'",
      ["x × 2"] = "got '×'",
      [""] = "expected a value, got the end",
    }) do
      refuses(text, gt.pointwise, "f(tensor x)", formula)
    end
    refuses("expected a declaration such as", gt.pointwise, "f(x)", "x")
    refuses("two parameters are named x", gt.pointwise, "f(tensor x, number x)", "x")
    refuses("expected two strings", gt.pointwise, "x + 1")
  end)

  it("names what is wrong with a call", function()
    local x = torch.ones(2)
    refuses("softcap: expected 2 arguments, or a result and then those, got 1", softcap, x)
    refuses("softcap: expected a number as argument 2", softcap, x, x)
    refuses("softcap: expected a tensor as argument 1", softcap, 1, x, 1)
    refuses("softcap: expected a floating-point tensor", softcap, x:long(), 1)
    refuses("expected a torch.DoubleTensor, got a torch.CudaTensor", blend, 1, x, 1, x:cuda())
    refuses("blend: inconsistent tensor size", blend, 1, x, 1, torch.ones(3))
  end)

  it("needs the C compiler once, and again if the cache is damaged", function()
    local cache = scratch.directory()
    finally(function()
      paths.rmall(cache, "yes")
    end)
    local function run(compiler, wrapper)
      local script = "print(require('gt').pointwise('f(tensor x)', 'x + 1')(torch.ones(1))[1])"
      local environment = ("XDG_CACHE_HOME=%s CC=%s %s"):format(cache, compiler, wrapper or "")
      return (support.gtrun("-e " .. support.quote(script), environment))
    end
    assert.matches("the C compiler 'absent-cc' was not found", run("absent-cc"), 1, true)
    assert.matches("the C compiler 'false' failed with status 1", run("false"), 1, true)
    assert.equal("2\n", run("", "env --ignore-signal=CHLD")) -- as servers do
    assert.equal("2\n", run("absent-cc"))
    assert(os.execute(("truncate -s -100 %s/gtrun/*/*"):format(cache)))
    assert.equal("2\n", run(""))
  end)

  if support.onGpu or not helpers.hasCompiler then
    return
  end

  it("gives CUDA source that compiles", function()
    local cards = require("spec.cards")
    for _, class in ipairs({ "torch.CudaHalfTensor", "torch.CudaDoubleTensor" }) do
      local x = torch.ones(9, 2):type(class):select(2, 1) -- strided: less to unroll
      core.flush()
      cards.compile_for(90)
      blend(1, everything(x), 2, precise(branching(x, 1))):sum()
      assert.is_true(cards.compile_for(0) >= 1)
    end
  end)
end)
