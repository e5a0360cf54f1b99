-- What the specs of convolutions with prologues and with epilogues share.

local core = require("gtrun.core")
local gt = require("gt")

local convolutions = { ONE_BY_ONE = { 1, 1, 1, 1, 0, 0, 1, 1, 1 } }

-- Sums of their products stay exact in every type.
function convolutions.whole(...)
  return torch.Tensor(...):random(-1, 1)
end

local usualLarge = core.large()

-- Lets even small float convolutions take programs, until `restore`.
function convolutions.fuseSmallOnes()
  core.large(64)
  gt.setPrecision("default")
end

function convolutions.restore()
  core.large(usualLarge)
  gt.setPrecision("float")
end

return convolutions
