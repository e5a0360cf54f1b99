-- Cubic interpolation, for line searches.

local sqrt = math.sqrt

---A place on the line that is being searched.
---@class optim.Probe
---@field t number how far along the direction
---@field loss number
---@field slope number along the direction
---@field gradient torch.Tensor

---Where the cubic through two probes has its local minimum (Nocedal and Wright, equation 3.59).
---@param a optim.Probe
---@param b optim.Probe
---@return number? t nil if it has none
return function(a, b)
  local bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
  local root = sqrt(bend * bend - a.slope * b.slope) * (b.t > a.t and 1 or -1)
  local t = b.t - (b.t - a.t) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
  return t - t == 0 and t or nil
end
