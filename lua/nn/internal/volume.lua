-- What the 3-D convolutions share. The frames under each position of the window are stacked as
-- channels, which leaves one 2-D convolution with the same weights.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local torch = require("torch")
local utils = require("nn.utils")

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

---@param volumes torch.Tensor one or a batch
---@return torch.Tensor view batch x frames x channels x height x width
function volume.framesFirst(volumes)
  return (volumes:dim() == 4 and utils.addSingletonDimension(volumes) or volumes):transpose(2, 3)
end

---@param layer nn.Module
---@param volumes torch.Tensor
---@return torch.Tensor images a batch of all the frames, to be overwritten
function volume.blankFrames(layer, volumes)
  local n, t, c, h, w = table.unpack(volume.framesFirst(volumes):size():totable())
  return grid.scratch(layer, "frames", volumes, { n * t, c, h, w })
end

---@param layer nn.Module
---@param volumes torch.Tensor
---@return torch.Tensor images a batch of all the frames
function volume.frames(layer, volumes)
  return volume.blankFrames(layer, volumes):copy(volume.framesFirst(volumes))
end

---@param layer nn.Module
---@param volumes torch.Tensor
---@return torch.Tensor images one for each position of the window in time, to be overwritten
function volume.blankStack(layer, volumes)
  local n, t, c, h, w = table.unpack(volume.framesFirst(volumes):size():totable())
  local count = grid.windows(grid.axis(layer, "T"), t)
  return grid.scratch(layer, "stack", volumes, { n * count, c * layer.kT, h, w })
end

---@param layer nn.Module
---@param volumes torch.Tensor
---@param stack torch.Tensor
---@param visit fun(frames: torch.Tensor, stacked: torch.Tensor)
local function pairUp(layer, volumes, stack, visit)
  local all = volume.framesFirst(volumes)
  local taps = stack:view(all:size(1), -1, all:size(3), layer.kT, all:size(4), all:size(5))
  grid.eachTap(all, 2, grid.axis(layer, "T"), taps:size(2), function(tap, frames, first)
    visit(frames, taps:select(4, tap):narrow(2, first, frames:size(2)))
  end)
end

---@param layer nn.Module
---@param volumes torch.Tensor
---@return torch.Tensor images one for each position of the window in time
function volume.stack(layer, volumes)
  local stack = volume.blankStack(layer, volumes)
  pairUp(layer, volumes, (layer.padT or 0) > 0 and stack:zero() or stack, function(frames, stacked)
    stacked:copy(frames)
  end)
  return stack
end

---The adjoint of volume.stack: adds each stacked frame to the one that it stands for.
---@param layer nn.Module
---@param volumes torch.Tensor
---@param stack torch.Tensor
---@return torch.Tensor volumes
function volume.unstack(layer, volumes, stack)
  pairUp(layer, volumes, stack, function(frames, stacked)
    frames:add(stacked)
  end)
  return volumes
end

---@param layer nn.Module
---@param weight torch.Tensor
---@return torch.Tensor view with time among the channels
function volume.filters(layer, weight)
  return weight:view(weight:size(1), -1, layer.kH, layer.kW)
end

return volume
