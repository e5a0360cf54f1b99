-- The p-th root of the sum of the p-th powers in each window.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")
local window = require("nn.internal.window")

local classOf, ipairs = debug.getmetatable, ipairs

---Its shapes are those of `nn.SpatialMaxPooling`, without padding.
---@class nn.SpatialLPPooling : nn.Sequential
local SpatialLPPooling, parent = torch.class("nn.SpatialLPPooling", "nn.Sequential", nn)

---@param _nInputPlane integer is not used
---@param pnorm number p
---@param kW integer the window's width
---@param kH integer the window's height
---@param dW? integer the horizontal stride; `kW` by default
---@param dH? integer the vertical stride; `kH` by default
function SpatialLPPooling:__init(_nInputPlane, pnorm, kW, kH, dW, dH)
  parent.__init(self)
  if check.number("the power", pnorm) <= 0 then
    errors.raise("expected a positive power, got %s", pnorm)
  end
  window.set(self, kW, kH, dW or kW, dH or kH, 0, 0)
  self:add(pnorm == 2 and nn.Square() or nn.Power(pnorm))
  self:add(nn.SpatialAveragePooling(self.kW, self.kH, self.dW, self.dH))
  self:add(nn.MulConstant(self.kW * self.kH))
  self:add(pnorm == 2 and nn.Sqrt() or nn.Power(1 / pnorm))
end

---The powers of 16-bit numbers need the range of floats, so the inner layers work in those.
---@param self nn.SpatialLPPooling
---@param key string
---@param result torch.Tensor of the inner layers
---@param like torch.Tensor
---@return torch.Tensor result in the class of `like`
local function narrowed(self, key, result, like)
  return scratch.like(self, key, like):resizeAs(result):copy(result)
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialLPPooling:updateOutput(input)
  if not precision.exactUpTo[classOf(input)] then
    return (parent.updateOutput(self, input))
  end
  local wide = scratch.widen(self, "input", input)
  for _, module in ipairs(self.modules) do
    if module:type() ~= wide:type() then
      module:type(wide:type())
    end
  end
  self.output = narrowed(self, "output", parent.updateOutput(self, wide), input)
  return self.output
end

for _, pass in ipairs({ "updateGradInput", "backward" }) do
  SpatialLPPooling[pass] = function(self, input, gradOutput, scale)
    if not precision.exactUpTo[classOf(input)] then
      return (parent[pass](self, input, gradOutput, scale))
    end
    check.tensor("gradOutput", gradOutput)
    local wide = scratch.widen(self, "gradOutput", gradOutput)
    local gradient = parent[pass](self, scratch.wide(self, "input", input), wide, scale)
    self.gradInput = gradient and narrowed(self, "gradInput", gradient, input)
    return self.gradInput
  end
end

return SpatialLPPooling
