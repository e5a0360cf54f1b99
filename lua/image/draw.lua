-- Drawing text and rectangles. What falls outside the image is left out.

local arguments = require("image.arguments")
local font = require("image.font")

local ipairs, tostring, type = ipairs, tostring, type
local max, min = math.max, math.min
local fail, integer = arguments.fail, arguments.integer

---@class image
local draw = {}

---@class image.DrawOptions
---@field color? number[] red, green and blue, each up to 255; red by default
---@field inplace? boolean draws on the image itself

---@class image.RectOptions : image.DrawOptions
---@field lineWidth? integer 1 by default

---@class image.TextOptions : image.DrawOptions
---@field bg? number[] the colour behind the text; none by default
---@field size? integer 1 by default
---@field wrap? boolean goes on in a new line at the edge; true by default

local RED = { 255, 0, 0 }
local OPTIONS = {
  drawText = { "color", "bg", "size", "wrap", "inplace" },
  drawRect = { "color", "lineWidth", "inplace" },
}

---@param op string
---@param name string
---@param color any
---@param canvas torch.Tensor
---@return number[] ink in the canvas's range; a floating canvas may go beyond that
local function inkOf(op, name, color, canvas)
  local ink, white = {}, canvas:type():find("Byte") and 255 or 1
  for channel = 1, 3 do
    local level = type(color) == "table" and color[channel]
    if type(level) ~= "number" or not (white == 1 or level >= 0 and level <= 255) then
      fail(op, "expected three numbers from 0 to 255 as %s", name)
    end
    ink[channel] = level * white / 255
  end
  return ink
end

---@param op string
---@param src torch.Tensor
---@param options any
---@return torch.Tensor canvas
---@return table options
local function begin(op, src, options)
  arguments.image(op, src, 3)
  if options ~= nil and type(options) ~= "table" then
    fail(op, "expected a table of options, got %s", arguments.show(options))
  end
  arguments.checkNames(op, options or {}, OPTIONS[op])
  return options and options.inplace and src or src:clone(), options or {}
end

---@param canvas torch.Tensor
---@param ink number[]
---@param x integer
---@param y integer
---@param width integer
---@param height integer
local function fill(canvas, ink, x, y, width, height)
  local top, bottom = max(y, 0) + 1, min(y + height, canvas:size(2))
  local left, right = max(x, 0) + 1, min(x + width, canvas:size(3))
  if top <= bottom and left <= right then
    for channel, level in ipairs(ink) do
      canvas:sub(channel, channel, top, bottom, left, right):fill(level)
    end
  end
end

---Writes text on a copy of a colour image. The top left pixel is (0, 0), and a character fills 6 x
---8 pixels, times `size`.
---@param src torch.Tensor 3 x H x W
---@param text string|number
---@param x integer
---@param y integer
---@param options? image.TextOptions
---@return torch.Tensor
function draw.drawText(src, text, x, y, options)
  local op = "drawText"
  local canvas, given = begin(op, src, options)
  if type(text) ~= "string" and type(text) ~= "number" then
    fail(op, "expected text, got %s", arguments.show(text))
  end
  local ink = inkOf(op, "color", given.color or RED, canvas)
  local paper = given.bg and inkOf(op, "bg", given.bg, canvas)
  local size, left = integer(op, "the size", given.size or 1, 1), integer(op, "x", x)
  local width, height = font.width * size, font.height * size
  x, y = left, integer(op, "y", y)
  for character in tostring(text):gmatch("[^\r][\128-\191]*") do
    if character == "\n" or given.wrap ~= false and x > left and x + width > canvas:size(3) then
      x, y = left, y + height
    end
    if character ~= "\n" then
      if paper then
        fill(canvas, paper, x, y, width, height)
      end
      for column, row, length in font.strokes(character) do
        fill(canvas, ink, x + column * size, y + row * size, length * size, size)
      end
      x = x + width
    end
  end
  return canvas
end

---Draws a rectangle on a copy of a colour image. The top left pixel is (1, 1), and the lines are
---centred on the corners.
---@param src torch.Tensor 3 x H x W
---@param x1 integer
---@param y1 integer
---@param x2 integer
---@param y2 integer
---@param options? image.RectOptions
---@return torch.Tensor
function draw.drawRect(src, x1, y1, x2, y2, options)
  local op = "drawRect"
  local canvas, given = begin(op, src, options)
  local ink = inkOf(op, "color", given.color or RED, canvas)
  local line = integer(op, "lineWidth", given.lineWidth or 1, 1)
  x1, y1, x2, y2 =
    integer(op, "x1", x1), integer(op, "y1", y1), integer(op, "x2", x2), integer(op, "y2", y2)
  local left, top = min(x1, x2) - 1 - line // 2, min(y1, y2) - 1 - line // 2
  local right, bottom = max(x1, x2) - 1 - line // 2, max(y1, y2) - 1 - line // 2
  for _, y in ipairs({ top, bottom }) do
    fill(canvas, ink, left, y, right - left + line, line)
  end
  for _, x in ipairs({ left, right }) do
    fill(canvas, ink, x, top, line, bottom - top + line)
  end
  return canvas
end

return draw
