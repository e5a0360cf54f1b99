-- Scripts load nnx for layers that later moved into nn. Those that never did are not offered.

require("xlua")
require("nn")

local nnx = {}
_G.nnx = nnx
return nnx
