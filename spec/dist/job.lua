-- Starts the scripts of spec/dist/ranks, which every rank of a job runs.

local assert = require("luassert")
local mpirun = require("spec.support.mpirun")
local support = require("spec.support")

local job = { available = mpirun and true }

local FOLDER = paths.concat(paths.dirname(paths.thisfile()), "ranks")

-- Cuda tensors are host-backed, unless `device` is "gpu". No ranks stands for no launcher.
function job.run(ranks, script, arguments, device)
  local words = ("--device %s %q %s"):format(
    device or "host",
    paths.concat(FOLDER, script .. ".lua"),
    arguments or ""
  )
  if ranks == 0 then
    return support.gtrun(words)
  end
  return mpirun(ranks, words)
end

-- For the scripts that check their own results.
function job.passes(ranks, ...)
  local output, status = job.run(ranks, ...)
  assert(status == 0, output)
  assert.equal(math.max(ranks, 1), select(2, output:gsub("rank %d+ passed", "")), output)
end

return job
