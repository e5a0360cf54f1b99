local support = require("spec.support")
local gt = require("gt")
local json = require("gtrun.base.json")

local function profiled(body, options)
  options = options or {}
  options.output = options.output or false
  gt.profile.start(options)
  local ok, problem = pcall(body)
  local summary = gt.profile.stop()
  assert(ok, problem)
  return summary
end

local function byName(rows)
  local named = {}
  for _, row in ipairs(rows) do
    named[row.name] = row
  end
  return named
end

local function readTrace(name)
  local file <close> = assert(io.open(name))
  local trace, _, problem = json.decode(file:read("a"))
  local launches = {}
  for _, event in ipairs(assert(trace, problem).traceEvents) do
    launches[#launches + 1] = event.ph == "X" and event or nil
  end
  return launches
end

local function newModel()
  local inner = nn.Sequential():add(nn.Tanh()):add(nn.Linear(8, 2))
  return nn.Sequential():add(nn.Linear(4, 8)):add(inner)
end

describe("gt.profile", function()
  local file = os.tmpname()
  teardown(function()
    os.remove(file)
  end)

  it("counts each op's launches and bytes", function()
    local a, b = torch.FloatTensor(1000):zero(), torch.FloatTensor(1000):zero()
    local summary = profiled(function()
      a:add(b):add(b):mul(2)
    end)
    local ops = byName(summary.ops)
    assert.same({ 2, 24000, 0 }, { ops.add.launches, ops.add.bytes, ops.add.device })
    assert.same({ 1, 8000 }, { ops.mul.launches, ops.mul.bytes })
    assert.same({ 3, 0 }, { summary.cpu.ops, summary.cuda.ops })
    assert.equal("(outside layers)", summary.layers[1].name)
  end)

  it("counts fused ops and replayed launches on a device", function()
    local a = torch.CudaTensor(1000):fill(1)
    local summary = profiled(function()
      for _ = 1, 10 do
        a:add(1):mul(0.5)
        gt.flush()
      end
    end)
    local cuda = summary.cuda
    assert.same({ 20, 20, 10 }, { cuda.ops, cuda.fusedOps, cuda.launches })
    assert.is_true(cuda.replayedLaunches < 10)
    assert.same({ "add+mul", 1, 80000 }, { summary.ops[1].name, summary.ops[1].device, cuda.bytes })
    assert.is_true(cuda.seconds > 0)
  end)

  for _, class in ipairs({ "torch.FloatTensor", "torch.CudaTensor" }) do
    it("gives each layer's place, class and backward share on a " .. class, function()
      local model, input = newModel():type(class), torch.randn(3, 4):type(class)
      local expected = model:forward(input):clone()
      local summary = profiled(function()
        for _ = 1, 5 do
          model:backward(input, model:forward(input))
        end
      end)
      local layers = byName(summary.layers)
      assert.equal("nn.Linear", layers["nn.Sequential/1"].class)
      assert.equal("nn.Linear", layers["nn.Sequential/2/2"].class)
      local first = layers["nn.Sequential/1"]
      assert.is_true(0 < first.backwardSeconds and first.backwardSeconds < first.seconds)
      assert.equal(class == "torch.CudaTensor", summary.cuda.replayedLaunches > 0)
      assert.all_close(expected, model.output, 1e-6)
    end)
  end

  it("follows the layers of a transformer block", function()
    local block, input = gt.nn.TransformerBlock(4, 2), torch.randn(2, 3, 4)
    local layers = byName(profiled(function()
      block(input, input)
    end).layers)
    for _, path in ipairs({ "1", "2", "2/1", "2/2", "4/1", "4/2", "4/3" }) do
      local row = layers["gt.nn.TransformerBlock/" .. path]
      assert.is_true(0 < row.backwardSeconds and row.backwardSeconds < row.seconds, path)
    end
  end)

  it("merges clones and tells different models apart", function()
    local model, other = newModel(), nn.Sequential():add(nn.Tanh())
    local clone, input = model:clone(), torch.randn(3, 4)
    local layers = byName(profiled(function()
      model:forward(input)
      clone:forward(input)
      other:forward(input)
    end).layers)
    assert.equal(2, layers["nn.Sequential/2/1"].launches)
    assert.equal(1, layers["nn.Sequential#2/1"].launches)
  end)

  it("follows classes that are defined later, and layers kept in fields", function()
    local home = {}
    local layers = byName(profiled(function()
      local Late = torch.class("ProfiledLate", "nn.Module", home)
      function Late:updateOutput(input)
        return self.helper:forward(input):mul(2)
      end
      local late = home.ProfiledLate()
      late.helper = nn.Sigmoid()
      late:updateOutput(torch.Tensor({ 1 }))
    end).layers)
    assert.equal(1, layers.ProfiledLate.launches)
    assert.equal("nn.Sigmoid", layers["ProfiledLate/helper"].class)
  end)

  it("leaves a layer that raises, and restores the classes", function()
    local method, model = nn.Linear.updateOutput, newModel()
    local wrong = torch.zeros(3, 5)
    local layers = byName(profiled(function()
      assert.error_matches(function()
        model:forward(wrong)
      end, "nn.Linear.*layer 1 of nn.Sequential")
      wrong:add(1)
    end).layers)
    assert.equal(1, layers["(outside layers)"].launches)
    assert.equal(method, nn.Linear.updateOutput)
    assert.is_nil(debug.gethook())
  end)

  it("loses nothing of a run that is longer than the runtime's record", function()
    local a = torch.zeros(1)
    local summary = profiled(function()
      for _ = 1, 70000 do
        a:add(1)
      end
    end)
    assert.same({ 70000, 0 }, { summary.cpu.launches, summary.dropped })
  end)

  it("prints as many rows as asked, and writes a trace", function()
    local output, a, layer = io.tmpfile(), torch.ones(4), nn.Tanh()
    profiled(function()
      layer:forward(a:add(1):mul(2))
    end, { rows = 1, trace = file, output = output })
    output:seek("set")
    local text = output:read("a")
    assert.matches("GB/s device  op\n[^\n]* cpu  %a+\n[^\n]* in 2 more rows", text)
    local launches = readTrace(file)
    assert.same({ 3, "add", "nn.Tanh" }, { #launches, launches[1].name, launches[3].args.module })
    assert.is_true(launches[1].ts >= 0 and launches[1].ts < launches[3].ts)
  end)

  it("says what is wrong with a call, and stays usable", function()
    assert.error_matches(gt.profile.stop, "not running")
    assert.error_matches(function()
      gt.profile.start({ trace = file .. "/absent/trace.json" })
    end, "cannot write the trace to .*absent")
    assert.error_matches(function()
      gt.profile.start({ rows = "many" })
    end, "rows to be a whole number from 0, got 'many'")
    assert.error_matches(function()
      gt.profile.start({ traces = file })
    end, "unknown option 'traces'")
    assert.error_matches(function()
      gt.profile.start({ output = "profile.txt" })
    end, "output to be an open file, or false, got 'profile.txt'")
    profiled(function()
      assert.error_matches(gt.profile.start, "already running")
    end)
  end)

  local endings =
    { [""] = 0, ["error('broken')"] = 1, ["os.exit(3)"] = 3, ["os.exit(4, true)"] = 4 }
  for ending, expected in pairs(endings) do
    it("reports once under --profile when the script ends with: " .. ending, function()
      local code = "require('nn').Tanh():cuda():forward(torch.CudaTensor({ 1 })) " .. ending
      local output, status =
        support.gtrun(("--device host --profile=%s -e %s"):format(file, support.quote(code)))
      assert.equal(expected, status)
      assert.equal(1, select(2, output:gsub("of ops fused, %d+%% of launches replayed", "")))
      assert.matches("%%  nn.Tanh\n", output)
      assert.equal("nn.Tanh", table.remove(readTrace(file)).args.class)
    end)
  end

  it("takes its row count from GTRUN_PROFILE_ROWS, and lets a script start and stop", function()
    local code =
      "local p = require('gt').profile p.start() torch.ones(2):add(1) print(p.stop().cpu.ops)"
    local arguments = ("--profile=%s -e %s"):format(file, support.quote(code))
    assert.matches("^2\n.* in 2 more rows", (support.gtrun(arguments, "GTRUN_PROFILE_ROWS=0")))
  end)
end)
