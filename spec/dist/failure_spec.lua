local gt = require("gt")
local job = require("spec.dist.job")
local mpirun = require("spec.support.mpirun")
local support = require("spec.support")

local withMpi = job.available and it or pending

describe("a job", function()
  for how, message in pairs({
    dies = "rank 2[^\n]* of 3 has died",
    raises = "a bad batch.*rank 2 of 3 failed with status 1",
    exits = "rank 2 of 3 failed with status 3",
    returns = "rank 2 is at the end of its script",
    sleeps = "has waited 1 s.*rank 2 is running but has not joined",
    freezes = "has waited 1 s.*rank 2 has died or does not answer",
    ["raises in backward"] = "rank 2 of 3 failed in the middle of backward: .*a bad layer",
    ["passes another shape"] = "ranks 1, 3 are at allReduce%(a 2 .*rank 2 is at allReduce%(a 3 ",
  }) do
    withMpi("ends with a whole checkpoint, and names a rank that " .. how, function()
      local file = os.tmpname()
      finally(function()
        os.remove(file)
      end)
      local output, status = job.run(3, "failing", support.quote(how) .. " " .. file)
      assert.matches(message, output)
      assert.not_matches("went on", output)
      assert.is_true(status == 1 or status == 3 or status == 137, output)
      local saved = torch.load(file)
      assert.same({ 2, 2, 904 }, { saved.step, saved.state.t, saved.state.m:nElement() })
    end)
  end
end)

describe("gt.dist.init", function()
  local function start(ranks, device, code)
    return mpirun(ranks, ("--device %s -l gt -e %s"):format(device, support.quote(code)))
  end

  withMpi("gives each rank a device of its own", function()
    local code = "local rank = gt.dist.init() assert(torch.CudaTensor(1):getDevice() == rank)"
    assert.same({ "", 0 }, { start(2, "host:2 -l cutorch", code) })
  end)

  withMpi("refuses more ranks than devices", function()
    local output, status = start(3, "host:2", "gt.dist.init()")
    assert.matches(
      "more ranks than GPUs: .* has 3 ranks and 2 host%-backed devices.*rank 3",
      output
    )
    assert.equal(1, status)
  end)

  local hasCuda = pcall(require("gtrun.core").cuda.libraries);
  (hasCuda and withMpi or pending)("refuses two ranks on one card, or one with none", function()
    local code = "require('spec.cards').present(%s) gt.dist.init()"
    local output, status = start(2, "gpu", code:format("{{name = 'A100'}}"))
    assert.matches("more ranks than GPUs: .* ranks 1 and 2 would share", output)
    assert.equal(1, status)
    output = start(
      2,
      "gpu",
      code:format("os.getenv('PMIX_RANK') == '1' and {error = 100} or {{name = 'A100'}}")
    )
    assert.matches("rank 1 has a GPU and rank 2 has no GPU %(.*no device is visible", output)
  end)

  withMpi("must come before a collective", function()
    assert.matches("call gt.dist.init%(%) first", (start(1, "host", "gt.dist.barrier()")))
  end)

  it("names a bad option", function()
    for message, options in pairs({
      ["unknown option 'gpu'; the options are cpu, nccl, timeout"] = { gpu = true },
      ["expected cpu to be true or false, got 1"] = { cpu = 1 },
      ["timeout to be a number of seconds above 0, got 0"] = { timeout = 0 },
      ["cannot use NCCL: it gave cpu = true"] = { cpu = true, nccl = true },
    }) do
      assert.matches(message, select(2, pcall(gt.dist.init, options)))
    end
  end)
end)
