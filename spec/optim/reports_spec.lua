require("spec.support")

describe("optim.ConfusionMatrix", function()
  it("counts labels and scores, one by one and in batches", function()
    local matrix = optim.ConfusionMatrix({ "a", "b", "c" })
    matrix:add(1, 1)
    matrix:add(1, 0) -- no label
    matrix:add(torch.Tensor({ 0, 5, 1 }), 1)
    local scores = torch.Tensor({ { 0, 1, 0 }, { 0, 2, 1 } }):type("torch.CudaTensor")
    matrix:batchAdd(scores, torch.Tensor({ 2, 2 }))
    assert.all_close({ { 1, 1, 0 }, { 0, 2, 0 }, { 0, 0, 0 } }, matrix.mat)
    assert.matches("[[       1       1       0]   50.000% \t[class: a]", tostring(matrix), 1, true)
    local shares = { matrix.totalValid, matrix.averageValid, matrix.averageUnionValid }
    assert.all_close({ 0.75, 0.75, 7 / 12 }, shares, 1e-6)
    local rejections, acceptances, ofSeen = matrix:farFrr()
    assert.all_close(
      { 0.5, 0, 0, 0, 0.5, 0, 0.5, 0 },
      torch.cat({ rejections, acceptances, ofSeen })
    )
    matrix:zero()
    assert.equal(0, matrix.mat:sum())
  end)

  it("counts nothing of a batch with a bad label", function()
    local matrix = optim.ConfusionMatrix(2)
    assert.error_matches(function()
      matrix:batchAdd(torch.Tensor({ 1, 1 }), torch.Tensor({ 1, 3 }))
    end, "class 3 is out of range 1 to 2")
    assert.equal(0, matrix.mat:sum())
  end)
end)

describe("optim.Logger", function()
  it("writes rows given by name or by place", function()
    local name = os.tmpname()
    finally(function()
      os.remove(name)
    end)
    local logger = optim.Logger(name)
    logger:add({ train = 70, test = -0.5 })
    logger:add({ 1, "none" })
    local file <close> = io.open(name)
    assert.equal("test\ttrain\t\n-5.0000e-01\t 7.0000e+01\t\n 1.0000e+00\tnone\t\n", file:read("a"))
  end)

  it("plots the styled columns, leaving out what has no place on the scale", function()
    local name = os.tmpname()
    finally(function()
      os.remove(name)
      os.remove(name .. ".svg")
    end)
    local logger = optim.Logger(name):setNames({ "a < b", "other" }):setlogscale(true)
    for _, value in ipairs({ 100, 0 / 0, 10, 0, 1 }) do
      logger:add({ value, 5 })
    end
    logger:style({ "-" }):plot()
    local file <close> = io.open(name .. ".svg")
    local svg = file:read("a")
    assert.matches('d="M44.0 40.0L344.0 220.0L644.0 400.0"', svg, 1, true)
    assert.matches(">a &lt; b<", svg)
    assert.is_nil(svg:find("other"))
  end)

  it("draws a long column with few points, and keeps its spikes", function()
    local name = os.tmpname()
    finally(function()
      os.remove(name)
      os.remove(name .. ".svg")
    end)
    local logger = optim.Logger(name):setNames({ "loss" })
    for row = 1, 6201 do
      logger:add({ ({ [311] = 10, [3101] = 0, [3102] = 0 / 0 })[row] or 5 })
      if row % 700 == 0 or row == 6201 then
        logger:plot()
      end
    end
    local file <close> = io.open(name .. ".svg")
    local line = file:read("a"):match('d="(M36.1 220.0L[^"]*)"')
    assert.matches("L62.7 40.0L.*L301.8 400.0L.*L567.5 220.0$", line)
    assert.is_true(select(2, line:gsub("L", "")) <= 514)
  end)

  it("says when the file cannot be written", function()
    assert.error_matches(function()
      optim.Logger(".")
    end, "Logger: cannot write .*directory")
  end)
end)

describe("an optimiser that is given PyTorch's name for the rate", function()
  it("says so once, unless it has its own too", function()
    local script = [[require("optim")
      local function objective(x) return x:sum(), x:clone():fill(1) end
      optim.adam(objective, torch.ones(2), { lr = 1, learningRate = 1 })
      for _ = 1, 2 do optim.rmsprop(objective, torch.ones(2), { lr = 1 }) end]]
    local support = require("spec.support")
    local output = support.gtrun("-e " .. support.quote(script))
    assert.matches(
      "^[^\n]*ignores 'lr', and uses a rate of 0.01; call it 'learningRate'\n$",
      output
    )
  end)
end)
