-- Gives a vector, or each row, a mean of 0 and a variance of 1, and then a learnt gain and bias.

local nn, torch = require("nn"), require("torch")

local sqrt = math.sqrt

---    output = (input - mean) / sqrt(variance + eps / size) * gain + bias
---
---Input and output are N x `size`, and the gain starts at 1. It is built from other layers;
---`gt.nn.LayerNorm` is faster, and takes any number of dimensions.
---@class nn.LayerNormalization : nn.Sequential
local LayerNormalization, parent = torch.class("nn.LayerNormalization", "nn.Sequential", nn)

---@param size integer features of a row
---@param bias? number its first value; 0 by default
---@param eps? number 1e-10 by default
---@param affine? boolean false leaves out the gain and the bias; true by default
function LayerNormalization:__init(size, bias, eps, affine)
  parent.__init(self)
  local mean = nn.Sequential():add(nn.Sum(1, 1, true, false)):add(nn.Replicate(size, 1, 1))
  self:add(nn.ConcatTable():add(nn.Identity()):add(mean)):add(nn.CSubTable())
  self:add(nn.Normalize(2, eps)):add(nn.MulConstant(sqrt(size)))
  if affine ~= false then
    local shift, gain = nn.Add(size), nn.CMul(size)
    shift.bias:fill(bias or 0)
    gain.weight:fill(1)
    self:add(gain):add(shift)
  end
end

return LayerNormalization
