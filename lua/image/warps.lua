-- Rotation and other warps. Points are (y, x), from 0.

local arguments = require("image.arguments")
local native = require("image.native")
local torch = require("torch")

local type = type
local cos, huge, log, min, pi, sin, sqrt =
  math.cos, math.huge, math.log, math.min, math.pi, math.sin, math.sqrt
local choice, deliver, destination = arguments.choice, arguments.deliver, arguments.destination
local extent, fail, show = arguments.extent, arguments.fail, arguments.show

---@class image
local warps = {}

local ALL_FILTERS = { "bilinear", "simple", "bicubic", "lanczos" }
local PLAIN_FILTERS = { "simple", "bilinear" }
-- A rotation reads the edge for points that are less than half a pixel outside it.
local NEAR_EDGE = 0.5 - 1e-9
local RELATIVE, ABSOLUTE = { 1, 0, 0, 1, 0, 0 }, { 0, 0, 0, 0, 0, 0 }

---`([dst,] src, radians [, mode])` Turns an image anticlockwise about its centre, and fills with
---zeros. `mode` is "simple", the default, or "bilinear".
---@param ... any
---@return torch.Tensor
function warps.rotate(...)
  local dst, src, angle, mode = destination("rotate", 1, 3, ...)
  local height, width = extent(arguments.image("rotate", src))
  -- Torch7 took the angle as a float, which decides where a quarter turn puts half-way points.
  angle = ("f"):unpack(("f"):pack(arguments.number("rotate", "the angle", angle)))
  mode = choice("rotate", "the mode", mode, PLAIN_FILTERS)
  local map = { cos(angle), sin(angle), -sin(angle), cos(angle), (height - 1) / 2, (width - 1) / 2 }
  return deliver(dst, native.warp(arguments.native(src), mode, map, nil, NEAR_EDGE, 0), src)
end

---@param op string
---@param border? "clamp"|"pad"
---@param fill? number
---@return number margin
---@return number fill
local function borderOf(op, border, fill)
  if choice(op, "the border", border, { "clamp", "pad" }) == "pad" then
    return 0, arguments.number(op, "the padding value", fill or 0)
  elseif fill then
    fail(op, "a padding value needs the border 'pad'")
  end
  return huge, 0
end

---`([dst,] src, field [, mode, offset, border, fill])`
---Reads each pixel at the (y, x) that a 2 x H x W field gives for it, counting from 0.
---
---- `mode`: "bilinear", the default, "simple", "bicubic" or "lanczos".
---- `offset`: true, the default, adds the field to the pixel's own place.
---- `border`: "clamp", the default, repeats the edge. "pad" uses `fill`, 0 by default, which a NaN
---  in the field gets too.
---@param ... any
---@return torch.Tensor
function warps.warp(...)
  local dst, src, field, mode, offset, border, fill = destination("warp", 2, 6, ...)
  local image = arguments.native(arguments.image("warp", src))
  if not torch.isTensor(field) or field:dim() ~= 3 or field:size(1) ~= 2 then
    fail("warp", "expected a 2xHxW field, got %s", show(field))
  elseif offset ~= nil and type(offset) ~= "boolean" then
    fail("warp", "expected true or false as the offset, got %s", show(offset))
  end
  mode = choice("warp", "the mode", mode, ALL_FILTERS)
  local map = offset == false and ABSOLUTE or RELATIVE
  field = field:float():contiguous()
  return deliver(dst, native.warp(image, mode, map, field, borderOf("warp", border, fill)), src)
end

---`([dst,] src, matrix [, mode, shift, border, fill])`
---Reads each pixel at a 2 x 2 matrix times its (y, x) from the centre, minus the tensor `shift`.
---The other arguments are those of `image.warp`.
---@param ... any
---@return torch.Tensor
function warps.affinetransform(...)
  local op = "affinetransform"
  local dst, src, matrix, mode, shift, border, fill = destination(op, 2, 6, ...)
  local height, width = extent(arguments.image(op, src))
  if
    not torch.isTensor(matrix)
    or matrix:dim() ~= 2
    or matrix:size(1) ~= 2
    or matrix:size(2) ~= 2
  then
    fail(op, "expected a 2x2 matrix, got %s", show(matrix))
  elseif shift ~= nil and not (torch.isTensor(shift) and shift:nElement() == 2) then
    fail(op, "expected a tensor of y and x as the translation, got %s", show(shift))
  end
  local map = matrix:double():reshape(4):totable()
  map[5], map[6] = (height - 1) / 2, (width - 1) / 2
  local field = shift and shift:float():reshape(2, 1, 1):repeatTensor(1, height, width):neg()
  mode = choice(op, "the mode", mode, ALL_FILTERS)
  local result = native.warp(arguments.native(src), mode, map, field, borderOf(op, border, fill))
  return deliver(dst, result, src)
end

---@param op "polar"|"logpolar"
---@param ... any
---@return torch.Tensor
local function unroll(op, ...)
  local dst, src, mode, reach = destination(op, 1, 3, ...)
  local height, width = extent(arguments.image(op, src))
  mode = choice(op, "the interpolation", mode, PLAIN_FILTERS)
  local full = choice(op, "the mode", reach, { "valid", "full" }) == "full"
  local radius = (full and sqrt(height ^ 2 + width ^ 2) or min(height, width)) / 2
  local angleCount, radiusCount = math.max(height, width), math.max(height, width)
  if dst and dst:dim() > 0 then
    angleCount, radiusCount = extent(arguments.image(op, dst))
  end
  local angles = torch.DoubleTensor():range(0, angleCount - 1):mul(2 * pi):div(angleCount)
  local radii = torch.DoubleTensor():range(0, radiusCount - 1):div(radiusCount)
  radii = op == "polar" and radii:mul(radius) or radii:mul(log(radius)):exp()
  angles, radii = angles:float():double(), radii:float():double()
  local field = torch.DoubleTensor(2, angleCount, radiusCount)
  field[1]:fill(height / 2):addr(torch.cos(angles), radii)
  field[2]:fill(width / 2):addr(-1, torch.sin(angles), radii)
  -- A point belongs to the pixel above and left of it, and only inner points are blended.
  local pixel = torch.floor(mode == "simple" and field or field:float():double())
  if mode == "bilinear" then
    local inner = pixel[1]:ge(0):cmul(pixel[1]:lt(height - 1))
    inner:cmul(pixel[2]:ge(0)):cmul(pixel[2]:lt(width - 1))
    pixel:addcmul(field - pixel, inner:double():repeatTensor(2, 1, 1))
  end
  return deliver(dst, native.warp(arguments.native(src), mode, ABSOLUTE, pixel:float(), 0, 0), src)
end

---`([dst,] src [, mode, reach])`
---Unrolls an image about its centre: angles go down and radii across. `mode` is "simple", the
---default, or "bilinear". `reach` is "valid", the default, out to the nearest edge, or "full", out
---to the corners.
---@param ... any
---@return torch.Tensor
function warps.polar(...)
  return unroll("polar", ...)
end

---`([dst,] src [, mode, reach])` As `image.polar`, with radii that grow geometrically.
---@param ... any
---@return torch.Tensor
function warps.logpolar(...)
  return unroll("logpolar", ...)
end

return warps
