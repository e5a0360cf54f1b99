-- Torch7's image package. Images are channels x height x width, or height x width.

local pairs, require = pairs, require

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
    image[name] = value
  end
end

_G.image = image
return image
