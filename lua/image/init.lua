-- Torch7's image package. Images are channels x height x width, or height x width.

local fields = require("gtrun.base.fields")

local pairs, require, type = pairs, require, type

-- Torch7's took arguments that chose a size or a window's callbacks.
local TAKE_ANYTHING = { lena = true, fabio = true, window = true }

local image = {}

for _, part in ipairs({
  "color",
  "draw",
  "files",
  "filters",
  "geometry",
  "samples",
  "show",
  "warps",
}) do
  for name, value in pairs(require("image." .. part)) do
    local checked = type(value) == "function" and not TAKE_ANYTHING[name]
    image[name] = checked and fields.strict("image." .. name, value) or value
  end
end

_G.image = image
return image
