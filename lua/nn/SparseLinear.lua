-- Not supported: the constructor raises an error. Use `nn.LookupTable` and `nn.Sum`, or `nn.Linear`
-- on dense inputs.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

---@class nn.SparseLinear : nn.Module
local SparseLinear = torch.class("nn.SparseLinear", "nn.Module", nn)

---@param ... any
function SparseLinear:__init(...) -- luacheck: no unused args
  errors.raise("is not supported; use nn.LookupTable and nn.Sum, or nn.Linear on dense inputs")
end

SparseLinear.updateOutput = SparseLinear.__init -- for one that was loaded from a file

return SparseLinear
