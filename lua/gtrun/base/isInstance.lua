-- torch.isTypeOf without Torch7's habit of counting a class, such as nn.Linear, among its objects.

local torch = require("torch")

---@param value any
---@param name string of a class
---@return boolean isObject of that class or of one derived from it
return function(value, name)
  return torch.typename(value) ~= nil and torch.isTypeOf(value, name)
end
