-- What the ranks' scripts share. A first argument of "nccl" or "mpi" chooses what carries Cuda tensors.

require("cunn")
require("optim")
local gt = require("gt")

local common = {}

common.rank, common.ranks = gt.dist.init({ nccl = ({ nccl = true, mpi = false })[arg[1]] })

function common.close(what, expected, actual, tolerance)
  assert(expected:isSameSizeAs(actual), what .. ": the sizes differ")
  local gap = expected:dim() > 0 and (expected:double() - actual:double()):abs():max() or 0
  assert(gap <= (tolerance or 0), ("%s: off by %g"):format(what, gap))
end

function common.refuses(pattern, ...)
  local ok, problem = pcall(...)
  assert(
    not ok and tostring(problem):find(pattern),
    ("expected %q, got %s"):format(pattern, problem)
  )
end

function common.pass()
  print(("rank %d passed"):format(common.rank))
end

return common
