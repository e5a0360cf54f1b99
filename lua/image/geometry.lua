-- Resizing, cropping, shifting and flipping. Coordinates count from 0, at the top left.

local arguments = require("image.arguments")
local native = require("image.native")
local torch = require("torch")

local tonumber, type = tonumber, type
local abs, max, min = math.abs, math.max, math.min
local deliver, destination, extent = arguments.deliver, arguments.destination, arguments.extent
local fail, integer, show = arguments.fail, arguments.integer, arguments.show

---@class image
local geometry = {}

local FILTERS = { "bilinear", "bicubic", "simple" }
-- How much of the spare width and height lies before the crop.
local CORNERS = { c = { 0.5, 0.5 }, tl = { 0, 0 }, tr = { 1, 0 }, bl = { 0, 1 }, br = { 1, 1 } }

---@param size number|string the longer side, "WxH", "^shorter", "*factor" or "*n/d"
---@param width integer
---@param height integer
---@return number width
---@return number height
local function resolveSize(size, width, height)
  local times, over = tonumber(size), max(width, height)
  if not times and type(size) == "string" then
    local across, down = size:match("^(%d+)x(%d+)$")
    if across then
      return across + 0, down + 0
    elseif size:find("^%^") then
      times, over = tonumber(size:sub(2)), min(width, height)
    elseif size:find("^%*") then
      local numerator, denominator = size:match("^%*(%d+)/(%d+)$")
      times, over = tonumber(numerator or size:sub(2)), (denominator or 1) + 0
    end
  end
  if not (times and times > 0) then
    fail("scale", "expected a size such as 64, '64x48', '^64', '*2' or '*2/3', got %s", show(size))
  end
  return width * times / over, height * times / over
end

---@param op string
---@param dst torch.Tensor
---@param src torch.Tensor
---@return integer height
---@return integer width
local function extentOfDestination(op, dst, src)
  local height, width = extent(arguments.image(op, dst))
  local srcHeight, srcWidth = extent(src)
  if dst:nElement() // (height * width) ~= src:nElement() // (srcHeight * srcWidth) then
    fail(op, "the channels differ between the result, %s, and %s", show(dst), show(src))
  end
  return height, width
end

---@param op string
---@param dst torch.Tensor
---@param src torch.Tensor
---@param mode string
---@return torch.Tensor dst
local function scaleInto(op, dst, src, mode)
  local height, width = extentOfDestination(op, dst, src)
  return dst:copy(native.scale(arguments.native(src), height, width, mode))
end

---`(src, width, height [, mode])`, `(src, size [, mode])`, `(dst, src [, mode])`
---Resizes an image, to a width and a height, to a `size`, or to the size of `dst`.
---
---- `size`: 64 sets the longer side and "^64" the shorter; "64x48" is a width and a height; "*2"
---  and "*2/3" are factors.
---- `mode`: "bilinear", the default, which averages areas when it shrinks; "bicubic"; or "simple",
---  the nearest pixel.
---@param ... any the mode is "bilinear", "bicubic" or "simple"
---@return torch.Tensor
function geometry.scale(...)
  local dst, src, width, height, mode = destination("scale", 1, 4, ...)
  arguments.image("scale", src)
  if dst then
    return scaleInto("scale", dst, src, arguments.choice("scale", "the mode", width, FILTERS))
  elseif not tonumber(height) then
    local srcHeight, srcWidth = extent(src)
    mode = height
    width, height = resolveSize(width, srcWidth, srcHeight)
  end
  width = max(integer("scale", "the width", width, 0), 1)
  height = max(integer("scale", "the height", height, 0), 1)
  mode = arguments.choice("scale", "the mode", mode, FILTERS)
  return deliver(nil, native.scale(arguments.native(src), height, width, mode), src)
end

---@param image torch.Tensor
---@param x integer
---@param y integer
---@param width integer
---@param height integer
---@return torch.Tensor view
local function window(image, x, y, width, height)
  local dim = image:dim()
  return image:narrow(dim - 1, y + 1, height):narrow(dim, x + 1, width)
end

---`([dst,] src, x1, y1, x2, y2)`, `([dst,] src, place, width, height)`, `(dst, src, x1, y1)`
---Cuts a rectangle out. Coordinates count from 0 at the top left, and column `x2` and row `y2` are
---left out. `place` is "c" (the centre), "tl", "tr", "bl" or "br". The rectangle is scaled to the
---size of `dst`; in the last form, it has that size.
---@param ... any
---@return torch.Tensor
function geometry.crop(...)
  local dst, src, x, y, right, bottom = destination("crop", 1, 5, ...)
  local srcHeight, srcWidth = extent(arguments.image("crop", src))
  local width, height
  if type(x) == "string" and not tonumber(x) then
    local corner =
      CORNERS[arguments.choice("crop", "the place", x, { "c", "tl", "tr", "bl", "br" })]
    width, height = integer("crop", "the width", y), integer("crop", "the height", right)
    x, y = (srcWidth - width) * corner[1] // 1, (srcHeight - height) * corner[2] // 1
  elseif dst and right == nil then
    height, width = extentOfDestination("crop", dst, src)
  else
    local number = arguments.number
    width = integer("crop", "the width", number("crop", "x2", right) - number("crop", "x1", x))
    height = integer("crop", "the height", number("crop", "y2", bottom) - number("crop", "y1", y))
  end
  x, y = integer("crop", "x1", x), integer("crop", "y1", y)
  if min(x, y, width - 1, height - 1, srcWidth - x - width, srcHeight - y - height) < 0 then
    local message = "(%d, %d) to (%d, %d) is not a part of an image %d wide and %d high"
    fail("crop", message, x, y, x + width, y + height, srcWidth, srcHeight)
  end
  local part = window(src, x, y, width, height)
  if dst and dst:dim() > 0 then
    return scaleInto("crop", dst, part, "bilinear")
  end
  return deliver(dst, part:clone(), src)
end

---`([dst,] src, x, y)` Moves an image right and down by whole pixels, and fills with zeros.
---@param ... any
---@return torch.Tensor
function geometry.translate(...)
  local dst, src, x, y = destination("translate", 1, 3, ...)
  local height, width = extent(arguments.image("translate", src))
  x, y = integer("translate", "x", x), integer("translate", "y", y)
  width, height = width - abs(x), height - abs(y)
  local result = src.new():resizeAs(src):zero()
  if width > 0 and height > 0 then
    local kept = window(src, max(-x, 0), max(-y, 0), width, height)
    window(result, max(x, 0), max(y, 0), width, height):copy(kept)
  end
  return deliver(dst, result, src)
end

---@param tensor torch.Tensor
---@param dim integer
---@return torch.Tensor
local function reversed(tensor, dim)
  return tensor:index(dim, torch.LongTensor():range(tensor:size(dim), 1, -1))
end

---`([dst,] src)` Swaps left and right.
---@param ... torch.Tensor
---@return torch.Tensor
function geometry.hflip(...)
  local dst, src = destination("hflip", 1, 1, ...)
  local direct = arguments.isNative(arguments.image("hflip", src))
  return deliver(dst, direct and native.mirror(src) or reversed(src, src:dim()), src)
end

---`([dst,] src)` Swaps top and bottom.
---@param ... torch.Tensor
---@return torch.Tensor
function geometry.vflip(...)
  local dst, src = destination("vflip", 1, 1, ...)
  return deliver(dst, reversed(src, arguments.image("vflip", src):dim() - 1), src)
end

---`([dst,] src, dim)` Reverses one dimension of any tensor.
---@param ... any
---@return torch.Tensor
function geometry.flip(...)
  local dst, src, dim = destination("flip", 1, 2, ...)
  dim = integer("flip", "the dimension", dim, 1)
  if not torch.isTensor(src) or dim > src:dim() then
    fail("flip", "expected a tensor with a dimension %d, got %s", dim, show(src))
  end
  return deliver(dst, reversed(src, dim), src)
end

return geometry
