-- The sliding window of a convolution or a pooling: a layer's fields kW, kH, dW, dH, padW, padH.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")

local format = string.format

local window = {}

---@param self nn.Module
---@param kW integer
---@param kH integer
---@param dW integer
---@param dH integer
---@param padW integer
---@param padH integer
function window.set(self, kW, kH, dW, dH, padW, padH)
  self.kW, self.kH = check.size("kW", kW), check.size("kH", kH)
  self.dW, self.dH = check.size("dW", dW), check.size("dH", dH)
  self.padW, self.padH = check.size("padW", padW, 0), check.size("padH", padH, 0)
end

---@param self nn.Module a convolution
---@param inputs integer
---@param outputs integer
---@param groups? integer 1 by default
function window.setGroups(self, inputs, outputs, groups)
  inputs, outputs = check.size("nInputPlane", inputs), check.size("nOutputPlane", outputs)
  groups = check.size("groups", groups or 1)
  if inputs % groups ~= 0 or outputs % groups ~= 0 then
    local message = "%d input and %d output planes do not split into %d groups"
    errors.raise(message, inputs, outputs, groups)
  end
  self.groups = groups
end

---The window as gt.kernels takes it. Layers saved long ago have one `padding`, or none.
---@param layer nn.Module
---@param kind integer the groups, or the pooling mode
---@param roundUp? boolean
---@return any ...
function window.of(layer, kind, roundUp)
  local padding = layer.padding
  local padH, padW = padding or layer.padH or 0, padding or layer.padW or 0
  local dilationH, dilationW = layer.dilationH or 1, layer.dilationW or 1
  return layer.kH, layer.kW, layer.dH, layer.dW, padH, padW, dilationH, dilationW, kind, roundUp
end

---@param layer nn.Module
---@param terse? boolean leave out a stride of 1 when there is no padding
---@return string text such as "3x3, 2,2, 1,1"
function window.text(layer, terse)
  local kH, kW, dH, dW, padH, padW, dilationH, dilationW = window.of(layer, 0)
  local text, padded = format("%dx%d", kW, kH), padW ~= 0 or padH ~= 0
  if layer.dilationW then
    return format("%s, %d,%d, %d,%d, %d,%d", text, dW, dH, padW, padH, dilationW, dilationH)
  elseif padded or not terse or dW ~= 1 or dH ~= 1 then
    text = format("%s, %d,%d", text, dW, dH)
  end
  return padded and format("%s, %d,%d", text, padW, padH) or text
end

return window
