local gt = require("gt")
local mpirun = require("spec.support.mpirun")
local nn = require("nn")
local support = require("spec.support")

describe("gt.checkpoint", function()
  local file

  before_each(function()
    file = os.tmpname()
    os.remove(file)
  end)

  after_each(function()
    os.remove(file)
  end)

  local function network(width)
    return nn.Sequential():add(nn.Linear(2, width)):add(nn.BatchNormalization(width))
  end

  for _, target in ipairs(support.targets()) do
    it("restores a model of " .. target.name .. " inside its flat parameters", function()
      local saved, model = network(3):type(target.type), network(3):type(target.type)
      saved:forward(target.tensor(torch.randn(4, 2)))
      local parameters = model:getParameters()
      gt.checkpoint.save(file, { nets = { saved } })
      gt.checkpoint.restore(file, { nets = { model } })
      assert.all_close(saved:getParameters(), parameters)
      assert.all_close(saved:get(2).running_var, model:get(2).running_var)
    end)
  end

  it("restores tables, tensors, values and the random generators", function()
    require("cutorch")
    local scaler = gt.LossScaler({ scale = 8 })
    local optim = { t = 3, m = torch.ones(2), groups = { { decay = 1, rate = math.abs } } }
    gt.checkpoint.save(file, { optim = optim, scaler = scaler, best = 0.5, hidden = torch.ones(2) })
    local draws = { torch.uniform(), torch.CudaTensor(3):uniform():totable() }
    local live = { stale = true, groups = { { decay = 2, rate = math.sin } } }
    local parts = { optim = live, scaler = gt.LossScaler(), best = 0, hidden = torch.zeros(2) }
    local hidden = parts.hidden
    assert.is_true(gt.checkpoint.resume(file, parts))
    assert.same(draws, { torch.uniform(), torch.CudaTensor(3):uniform():totable() })
    assert.same({ { 1, 1 }, { 1, 1 } }, { live.m:totable(), hidden:totable() })
    live.m = nil
    assert.same({ t = 3, groups = { { decay = 1, rate = math.sin } } }, live)
    assert.same({ 0.5, 8 }, { parts.best, parts.scaler.scale })
    assert.equal(0.5, gt.checkpoint.read(file).best)
  end)

  it("keeps the views of a model's weights that a table holds", function()
    local function run()
      local model = network(3)
      model:getParameters()
      return { model = model, optim = { view = model:get(1).bias, best = model:get(1).weight } }
    end
    local saved, parts = run(), run()
    saved.optim.best = torch.ones(3, 2)
    gt.checkpoint.save(file, saved)
    gt.checkpoint.restore(file, parts)
    assert.equal(3, #gt.checkpoint.read(file).optim.view:storage())
    assert.is_true(rawequal(parts.model:get(1).bias, parts.optim.view))
    assert.all_close(saved.optim.view, parts.optim.view)
    assert.all_close(saved.optim.best, parts.optim.best)
    assert.all_close(saved.model:get(1).weight, parts.model:get(1).weight)
  end)

  it("starts afresh only where there is no file", function()
    assert.is_false(gt.checkpoint.resume(file, {}))
    torch.save(file, { 1 })
    assert.matches("not written by gt.checkpoint", select(2, pcall(gt.checkpoint.resume, file, {})))
    torch.save(file, { format = "gt.checkpoint", version = 2 })
    assert.matches("has version 2 of the format", select(2, pcall(gt.checkpoint.resume, file, {})))
    assert.is_false((pcall(gt.checkpoint.resume, file .. "/inside", {})))
  end)

  it("names what does not fit, and then changes nothing", function()
    gt.checkpoint.save(file, { model = network(3), optim = { t = 9 } })
    for message, parts in pairs({
      ["model (weight of module 2, a nn.Linear) is a 4x2 torch.DoubleTensor, but the file has a 3x2"] = {
        model = network(4),
      },
      ["model has nothing to take the file's weight of module 3"] = { model = nn.Linear(2, 3) },
      ["model is a table, but the file has a model"] = { model = {} },
      ["data is not in the file"] = { data = {} },
    }) do
      parts.optim = { t = 1 }
      assert.matches(message, select(2, pcall(gt.checkpoint.restore, file, parts)), 1, true)
      assert.equal(1, parts.optim.t)
    end
  end)

  local function start(class, steps)
    local device = support.onGpu and "gpu" or "host"
    local command = "echo $$; exec %q --device %s spec/gt/checkpoint_run.lua %s %s %d 2>&1"
    return io.popen(command:format(_G.GTRUN, device, file, class, steps))
  end

  local function weightsAfter(steps)
    local parts = gt.checkpoint.read(file)
    assert.equal(steps, parts.data.state.step)
    return torch.cat(require("pl.tablex").map(function(tensor)
      return tensor:double():view(-1)
    end, parts.model.tensors))
  end

  local function finish(class, steps)
    local run = start(class, steps)
    local output = run:read("a")
    assert(run:close(), output)
    return weightsAfter(steps)
  end

  local function onRanks(ranks, steps, plain)
    local command = "--device host spec/gt/checkpoint_run.lua %s torch.DoubleTensor %d %s"
    local output, status = mpirun(ranks, command:format(file, steps, plain or ""))
    assert.equal(0, status, output)
    return weightsAfter(steps)
  end

  local withMpi = mpirun and it or pending

  withMpi("keeps each rank's random state", function()
    local unbroken = onRanks(2, 8)
    os.remove(file)
    onRanks(2, 3)
    assert.all_close(unbroken, onRanks(2, 8), 0)
  end)

  withMpi("resumes on another number of ranks, with the optimiser's state sharded", function()
    local unbroken = onRanks(1, 8, "plain")
    os.remove(file)
    onRanks(2, 3, "plain")
    assert.all_close(unbroken, onRanks(3, 8, "plain"), 1e-9)
  end)

  for _, class in ipairs({ "torch.FloatTensor", "torch.CudaHalfTensor" }) do
    it("resumes a run in a " .. class .. ", killed at any moment, to the same weights", function()
      for _ = 1, support.onGpu and 2 or 5 do
        local run = start(class, 1000000)
        local process = run:read("l")
        assert.equal("begun", run:read("l"))
        sys.sleep(math.random() * 0.03)
        os.execute("kill -KILL " .. process)
        assert.same({ "signal", 9 }, { select(2, run:close()) })
      end
      local steps = gt.checkpoint.read(file).data.state.step + 8
      local resumed = finish(class, steps)
      os.remove(file)
      assert.is_true(resumed:norm() < math.huge)
      assert.all_close(finish(class, steps), resumed, 0)
    end)
  end
end)
