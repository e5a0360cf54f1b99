-- Colour spaces and colour maps.

local arguments = require("image.arguments")

local color = {}

function color.rgb2y(...)
  local dst, src = arguments.destination(1, ...)
  local rgb = arguments.image("rgb2y", src, 3):double()
  return arguments.deliver(dst, (rgb[{ { 1 } }] * 0.299):add(0.587, rgb[2]):add(0.114, rgb[3]), src)
end

return color
