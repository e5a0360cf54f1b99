-- Not supported: the constructor raises an error. Use `nn.LookupTable` and `nn.Sum`.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

---@class nn.IndexLinear : nn.Module
local IndexLinear = torch.class("nn.IndexLinear", "nn.Module", nn)

---@param ... any
function IndexLinear:__init(...) -- luacheck: no unused args
  errors.raise("is not supported; use nn.LookupTable and nn.Sum")
end

IndexLinear.updateOutput = IndexLinear.__init -- for one that was loaded from a file

return IndexLinear
