-- `nn.LookupTable`, whose weights start normal with a standard deviation of 0.02, as transformers
-- want.

local drawing = require("gt.nn.drawing")
local layers, torch = require("gt.nn"), require("torch")

---@class gt.nn.Embedding : nn.LookupTable
local Embedding = torch.class("gt.nn.Embedding", "nn.LookupTable", layers)

---@param deviation? number 0.02 by default
function Embedding:reset(deviation)
  if not drawing.skips(self) then
    self.weight:normal(0, deviation or 0.02)
  end
end

---@return string
function Embedding:__tostring__()
  local size = self.weight and table.concat(self.weight:size():totable(), " x ")
  return ("%s(%s)"):format(torch.type(self), size or "")
end

return Embedding
