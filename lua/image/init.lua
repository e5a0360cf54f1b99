-- Reads, writes and transforms images. An image is C x H x W, or H x W. Bytes run from 0 to 255,
-- and other types from 0 to 1.

local fields = require("gtrun.base.fields")

local pairs, require, type = pairs, require, type

-- Torch7's took arguments that chose a size or a window's callbacks.
local TAKE_ANYTHING = { lena = true, fabio = true, window = true }

---@class image
---@field [string] any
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
