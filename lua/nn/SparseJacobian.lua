-- nn.SparseJacobian: nn.Jacobian for inputs whose rows are {index, value}. Only the values vary.

local nn = require("nn")

nn.SparseJacobian = require("nn.internal.derivatives").suite(function(tensor)
  return tensor:select(2, 2)
end)

return nn.SparseJacobian
