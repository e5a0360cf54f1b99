local scratch = require("spec.lua.scratch")
local torch = require("torch")

describe("torch.Tester", function()
  local tester

  before_each(function()
    tester = torch.Tester()
  end)

  local function run(patterns)
    return scratch.capture(function()
      tester:run(patterns)
    end)
  end

  it("reports each outcome and then raises", function()
    local suite, calls = torch.TestSuite(), {}
    function suite.a()
      tester:assertlt(1, 2)
    end
    function suite.b()
      tester:asserteq(1, 2, "one is not two")
      tester:assert(true)
    end
    function suite.c()
      error("broken")
    end
    suite.d = suite.c
    function suite._tearDown(name)
      calls[#calls + 1] = name
    end
    tester:add(suite):disable("d")
    local text, problem = run()
    assert.matches("a %.+ %[PASS%].*b %.+ %[FAIL%].*c %.+ %[ERROR%].*d %.+ %[SKIP%]", text)
    assert.matches("Completed 3 asserts in 4 tests with 1 failure and 1 error and 1 disabled", text)
    assert.matches("b\none is not two\nexpected 1 == 2.*tester_spec.lua.*broken", text)
    assert.equal("2 tests did not pass", problem)
    assert.same({ "a", "b", "c" }, calls)
    assert.is_nil(select(2, run("a")))
    assert.matches("no test matches 'z'", select(2, run("z")))
  end)

  it("refuses a name used twice", function()
    local suite = torch.TestSuite()
    suite.same = print
    assert.error_matches(function()
      suite.same = print
    end, "Test same is already defined")
  end)

  it("lets a suite's tests be wrapped through __tests", function()
    local suite = torch.TestSuite()
    suite.one = print
    suite.__tests.one = type
    assert.equal(type, suite.one)
  end)

  it("compares tables deeply, cycles included", function()
    local a, b = { 1, { x = 2 } }, { 1, { x = 2.01 } }
    a.self, b.self = a, b
    assert.is_true(tester:eq(a, b, "message first", 0.1))
    assert.is_false(tester:eq(a, b))
    assert.matches("at %[2%]: at %[x%]: 2 is not 2.01", tester.errors[1])
    assert.is_true(tester:ne({ 1 }, { 1, false }))
    assert.is_false(tester:assertalmosteq(0 / 0, 1, 10))
    assert.is_false(tester:eq(math.mininteger, 0))
  end)

  it("compares tensors by type, size and element", function()
    local x = torch.FloatTensor({ 1, math.huge })
    assert.is_true(tester:assertTensorEq(x, torch.FloatTensor({ 1.25, math.huge }), 0.5))
    assert.is_true(tester:assertTensorNe(x, torch.FloatTensor({ 0 / 0, math.huge }), 0.5))
    assert.is_true(tester:assertTensorNe(x, torch.DoubleTensor({ 1, math.huge })))
    assert.is_true(tester:assertTensorEq(x, x:view(1, 2)))
    assert.is_false(tester:eq(x, x:view(1, 2)))
    assert.is_true(tester:eq(x:size(), torch.LongStorage({ 2 })))
  end)

  it("checks errors", function()
    local function fail()
      error("out of range", 0)
    end
    assert.same({ true, false, true, false, true, false }, {
      tester:assertError(fail),
      tester:assertNoError(fail),
      tester:assertErrorMsg(fail, "out of range"),
      tester:assertErrorMsg(fail, "range"),
      tester:assertErrorPattern(fail, "r.nge"),
      tester:assertError(os.clock),
    })
  end)
end)
