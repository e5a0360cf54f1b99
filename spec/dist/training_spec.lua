local job = require("spec.dist.job")
local mpirun = require("spec.support.mpirun")
local support = require("spec.support")

local FOLDER = paths.dirname(paths.thisfile())
local withMpi = job.available and it or pending

describe("gt.dist.DataParallel and gt.dist.sharded", function()
  it("change nothing with no launcher", function()
    job.passes(0, "training")
  end)

  for _, ranks in ipairs({ 2, 4 }) do
    withMpi(("give %d ranks the weights that one gets"):format(ranks), function()
      job.passes(ranks, "training")
    end)
  end

  withMpi("give one process's gradient whatever the loss divides by, and draw apart", function()
    job.passes(3, "losses")
  end)

  withMpi("resume from a checkpoint on another number of ranks", function()
    local file = os.tmpname()
    os.remove(file)
    finally(function()
      os.remove(file)
      os.remove(file .. ".parts")
    end)
    for stage, ranks in ipairs({ 2, 3, 0, 4 }) do
      job.passes(ranks, "resume", ("mpi %s %d"):format(file, 2 * stage))
    end
  end)

  withMpi("run the manual's script to the same loss on any number of ranks", function()
    local manual = paths.concat(FOLDER, "../../docs/distributed.md")
    local script = require("pl.utils").readfile(manual):match("```lua\n(.-)```")
    local arguments = "--seed 1 --device host -e " .. support.quote(script)
    local loss = support.gtrun(arguments):match("^1 ranks: (loss 0%.0%d+\n)$")
    assert.same({ "3 ranks: " .. loss, 0 }, { mpirun(3, arguments) })
  end)

  local hasNccl = support.onGpu and package.searchpath("gtrun.native.nccl", package.cpath);
  (hasNccl and it or pending)("train through NCCL on a GPU", function()
    job.passes(0, "training", "nccl", "gpu")
  end);

  (support.onGpu and withMpi or pending)("train on two ranks that share a GPU", function()
    job.passes(2, "training", "mpi", "gpu")
  end)
end)
