-- `nn.Jacobian` for inputs whose rows are `{index, value}`. Only the values are varied.

local nn = require("nn")

---@class nn.SparseJacobian : nn.Jacobian
nn.SparseJacobian = require("nn.internal.derivatives").suite(function(tensor)
  return tensor:select(2, 2)
end)

return nn.SparseJacobian
