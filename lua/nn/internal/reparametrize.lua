-- Weight normalisation: each row of a weight is g * v / |v|, for a layer's fields g and v.

local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

local weightNorm = {}

---Sets g and v so that they give this weight.
---@param layer table
---@param weight torch.Tensor with its outputs first
function weightNorm.split(layer, weight)
  layer.g:copy(layer.v:copy(weight):norm(2, 2))
end

---@param layer table
---@param weight torch.Tensor receives the result with its outputs first
---@param eps number is added to the square of each row's length
function weightNorm.join(layer, weight, eps)
  local unit = rows.unit(layer, "v", layer.v, 2, eps)
  weight:copy(unit:cmul(rows.spread(scratch.widen(layer, "g", layer.g), unit)))
end

---Adds to gradG and gradV.
---@param layer table
---@param gradWeight torch.Tensor with its outputs first
---@param eps number
function weightNorm.accumulate(layer, gradWeight, eps)
  local unit = rows.unit(layer, "v", layer.v, 2, eps)
  local slopes = scratch.like(layer, "slopes", unit):resizeAs(unit):copy(gradWeight)
  layer.gradG:add(scratch.like(layer, "gradG", unit):sum(unit:cmul(slopes), 2):typeAs(layer.g))
  slopes:cmul(rows.spread(scratch.widen(layer, "g", layer.g), unit))
  layer.gradV:add(rows.unitGrad(layer, "v", layer.v, slopes, 2, eps):typeAs(layer.v))
end

return weightNorm
