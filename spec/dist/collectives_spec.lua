local gt = require("gt")
local job = require("spec.dist.job")
local support = require("spec.support")

describe("gt.dist's collectives", function()
  it("work with no launcher, as one rank", function()
    job.passes(0, "collectives")
  end)

  for _, ranks in ipairs({ 2, 4 }) do
    (job.available and it or pending)(("work on %d ranks"):format(ranks), function()
      job.passes(ranks, "collectives")
    end)
  end

  local hasNccl = support.onGpu and package.searchpath("gtrun.native.nccl", package.cpath);
  (hasNccl and it or pending)("work through NCCL on a GPU", function()
    job.passes(job.available and 1 or 0, "collectives", "nccl", "gpu")
  end)
end)

describe("gt.dist.share", function()
  local function parts(samples, ranks)
    local list = {}
    for rank = 1, ranks do
      list[rank] = { gt.dist.share(samples, rank, ranks) }
    end
    return list
  end

  it("covers a batch with nearly equal parts", function()
    assert.same({ { 1, 3 }, { 4, 3 }, { 7, 2 }, { 9, 2 } }, parts(10, 4))
    assert.same({ { 1, 1 }, { 2, 1 } }, parts(2, 2))
  end)

  it("gives a batch that is too small to every rank", function()
    assert.same({ { 1, 2 }, { 1, 2 }, { 1, 2 } }, parts(2, 3))
  end)

  it("names a bad argument", function()
    assert.matches("samples from 1, got 0", select(2, pcall(gt.dist.share, 0)))
    assert.matches("rank from 1 to 2, got 3", select(2, pcall(gt.dist.share, 8, 3, 2)))
    assert.matches("expected a batch", select(2, pcall(gt.dist.shard, torch.Tensor())))
  end)
end)
