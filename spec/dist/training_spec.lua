local job = require("spec.dist.job")
local support = require("spec.support")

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

  withMpi("resume from a checkpoint on another number of ranks", function()
    local file = os.tmpname()
    os.remove(file)
    finally(function()
      os.remove(file)
    end)
    for stage, ranks in ipairs({ 2, 3, 0, 4 }) do
      job.passes(ranks, "resume", ("mpi %s %d"):format(file, 2 * stage))
    end
  end)

  local hasNccl = support.onGpu and package.searchpath("gt.native.nccl", package.cpath);
  (hasNccl and it or pending)("train through NCCL on a GPU", function()
    job.passes(0, "training", "nccl", "gpu")
  end);

  (support.onGpu and withMpi or pending)("train on two ranks that share a GPU", function()
    job.passes(2, "training", "mpi", "gpu")
  end)
end)
