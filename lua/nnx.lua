-- Scripts load nnx for layers that later moved into nn. Of the others, nn has the two
-- that resample.

require("xlua")
require("nn")

local nnx = {}
_G.nnx = nnx
return nnx
