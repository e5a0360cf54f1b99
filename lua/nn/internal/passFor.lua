-- Some classes borrow the methods of one that was not their parent in Torch7. Scripts pick layers
-- by their ancestry, so getmetatable and torch.isTypeOf must still tell them Torch7's.

local torch = require("torch")

---@param class table
---@param parentName string
return function(class, parentName)
  debug.getmetatable(class).__metatable = torch.getmetatable(parentName)
end
