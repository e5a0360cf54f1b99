-- Not supported: the constructor raises an error. `nn.Euclidean` gives distances to learnt centres.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

---@class nn.Kmeans : nn.Module
local Kmeans = torch.class("nn.Kmeans", "nn.Module", nn)

---@param ... any
function Kmeans:__init(...) -- luacheck: no unused args
  errors.raise("is not supported; nn.Euclidean gives the distances to learnt centres")
end

Kmeans.updateOutput = Kmeans.__init -- for one that was loaded from a file

return Kmeans
