-- What the layers over volumes share.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")

local torch = require("torch")

local format, ipairs = string.format, ipairs

local volume = {}

---Sets the fields for T, W and H, in that order.
---@param layer nn.Module
---@param prefix string such as "pad"
---@param least integer
---@param values integer[]
function volume.set(layer, prefix, least, values)
  for i, letter in ipairs({ "T", "W", "H" }) do
    layer[prefix .. letter] = check.size(prefix .. letter, values[i], least)
  end
end

---@param layer nn.Module
---@return string text such as "3x3x3, 2,2,2, 1,1,1"
function volume.text(layer)
  local text =
    format("%dx%dx%d, %d,%d,%d", layer.kT, layer.kW, layer.kH, layer.dT, layer.dW, layer.dH)
  for _, prefix in ipairs({ "pad", "adj", "dilation" }) do
    local t, w, h = layer[prefix .. "T"] or 0, layer[prefix .. "W"] or 0, layer[prefix .. "H"] or 0
    text = t + w + h > 0 and format("%s, %d,%d,%d", text, t, w, h) or text
  end
  return text
end

---@param layer nn.Module
---@return string
function volume.convolutionText(layer)
  local name, bias = torch.type(layer), layer.bias and "" or " without bias"
  return format(
    "%s(%d -> %d, %s)%s",
    name,
    layer.nInputPlane,
    layer.nOutputPlane,
    volume.text(layer),
    bias
  )
end

---@param layer nn.Module
---@param input any
---@return integer[] size
function volume.measure(layer, input)
  local size = grid.measure(layer, input, 4)
  if size[#size - 3] ~= layer.nInputPlane then
    errors.raise("expected %d input channels, got %s", layer.nInputPlane, errors.describe(input))
  end
  return size
end

---@param layer nn.Module
---@return integer ... a convolution's strides, paddings and dilations, as the kernels take them
function volume.settings(layer)
  return layer.dT,
    layer.dH,
    layer.dW,
    layer.padT or 0,
    layer.padH or 0,
    layer.padW or 0,
    layer.dilationT or 1,
    layer.dilationH or 1,
    layer.dilationW or 1
end

return volume
