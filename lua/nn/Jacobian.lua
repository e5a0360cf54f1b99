-- nn.Jacobian: tests of a module's derivatives, each giving the largest error that it found.

local nn = require("nn")

nn.Jacobian = require("nn.internal.derivatives").suite(function(tensor)
  return tensor
end)

return nn.Jacobian
