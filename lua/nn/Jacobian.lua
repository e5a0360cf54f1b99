-- Checks a module's hand-written gradients against finite differences. Use doubles: a right
-- gradient then has an error below about 1e-6.

local nn = require("nn")

---Each test fills the input and the parameter with uniform numbers from `low` to `high`, -2 to 2 by
---default, and returns the largest error that it finds. `step` is 1e-6 by default.
---@class nn.Jacobian
---`(module, input [, low, high, step])` Tests `updateGradInput`.
---@field testJacobian function
---`(module, input, parameter, gradParameter [, low, high, step])` Tests `accGradParameters`.
---@field testJacobianParameters function
---`(module, input, parameter [, low, high, step])` Tests `accUpdateGradParameters`.
---@field testJacobianUpdateParameters function
---`(module, input, name, gradName)` Tests each way of updating the named parameter, shared or not, and
---returns a table of the errors.
---@field testAllUpdate function
---`(module, input [, low, high])` Returns how far the output and `gradInput` change through saving and
---loading.
---@field testIO function
---`(module, input [, parameter, step])` The Jacobian, inputs x outputs, by finite differences.
---@field forward function
---`(module, input [, parameter, gradParameter])` The Jacobian that the module's own passes give.
---@field backward function
---@field [string] function
nn.Jacobian = require("nn.internal.derivatives").suite(function(tensor)
  return tensor
end)

return nn.Jacobian
