-- Colour spaces and colour maps.

local arguments = require("image.arguments")
local native = require("image.native")
local torch = require("torch")

local pairs = pairs
local deliver, destination, fail = arguments.deliver, arguments.destination, arguments.fail

---@class image
local color = {}

-- Each is `f([dst,] src)`. True if bytes can hold both sides, as 0 to 255.
local CONVERSIONS = {
  rgb2y = true,
  rgb2hsl = true,
  hsl2rgb = true,
  rgb2hsv = true,
  hsv2rgb = true,
  rgb2nrgb = true,
  rgb2yuv = false,
  yuv2rgb = false,
  rgb2lab = false,
  lab2rgb = false,
}

---`image.rgb2y([dst,] src): torch.Tensor` The brightness of a colour image, as 1 x H x W.

---`image.rgb2hsv([dst,] src): torch.Tensor`, `hsv2rgb`, `rgb2hsl`, `hsl2rgb`
---Converts to and from hue, saturation, and value or lightness. The hue runs from 0 to 1, like the
---others.

---`image.rgb2yuv([dst,] src): torch.Tensor`, `yuv2rgb`, `rgb2lab`, `lab2rgb`
---Converts to and from YUV or CIE Lab. They have negative values, so bytes are refused.

---`image.rgb2nrgb([dst,] src): torch.Tensor` Divides each channel by the sum of the three.

for op, takesBytes in pairs(CONVERSIONS) do
  color[op] = function(...)
    local dst, src = destination(op, 1, 1, ...)
    local image = arguments.native(arguments.image(op, src, 3))
    if not takesBytes and image:type() == "torch.ByteTensor" then
      fail(op, "bytes cannot hold this colour space; convert with :float():div(255) first")
    end
    return deliver(dst, native.convert(image, op), src)
  end
end

---Colours for labels: neighbours differ in both hue and saturation.
---@param count integer
---@return torch.Tensor colors count x 3
function color.colormap(count)
  count = arguments.integer("colormap", "the number of colours", count, 1)
  local hsl = torch.DoubleTensor(3, 1, count):fill(0.5)
  hsl[1][1]:range(0, count - 1):mul(39):remainder(360):div(360)
  hsl[2][1]:range(0, count - 1):div(9):apply(function(step)
    return 0.3 + step % 0.7
  end)
  return torch.Tensor(count, 3):copy(color.hsl2rgb(hsl):view(3, count):t())
end

---Colours from dark blue through cyan and yellow to dark red.
---@param count integer
---@return torch.Tensor colors count x 3
function color.jetColormap(count)
  count = arguments.integer("jetColormap", "the number of colours", count, 1)
  local colors, quarters =
    torch.Tensor(count, 3), torch.DoubleTensor():range(1, count):mul(4 / count)
  for channel = 1, 3 do
    colors:select(2, channel):copy((quarters + (channel - 4)):abs():neg():add(1.5):clamp(0, 1))
  end
  return colors
end

---`([dst,] src)` Paints the levels 1 to `src:max()` of a grey image with `image.jetColormap`.
---@param ... torch.Tensor
---@return torch.Tensor
function color.y2jet(...)
  local dst, src = destination("y2jet", 1, 1, ...)
  local dim = torch.isTensor(src) and src:dim() or 0
  if dim < 1 or dim > 3 or dim == 3 and src:size(1) ~= 1 then
    fail("y2jet", "expected a vector or a grey image, got %s", arguments.show(src))
  end
  local levels = src:long():contiguous():view(-1)
  if levels:min() < 1 then
    fail("y2jet", "levels start at 1, got %s", src:min())
  end
  local colors = color.jetColormap(levels:max()):index(1, levels):t():contiguous()
  if (dst or src):type() == "torch.ByteTensor" then
    colors = colors:mul(255):round():byte()
  end
  return deliver(dst, colors:view(3, -1, src:size(dim)), colors)
end

return color
