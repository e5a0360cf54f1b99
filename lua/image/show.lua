-- Making tensors fit to look at: their range, a grid of many, and a stand-in for windows.

local arguments = require("image.arguments")
local files = require("image.files")
local geometry = require("image.geometry")
local panes = require("display.panes")
local torch = require("torch")

local ipairs, type = ipairs, type
local abs, max, min = math.abs, math.max, math.min
local fail, integer, number = arguments.fail, arguments.integer, arguments.number

---@class image
local show = {}

local MINMAX = { "tensor", "min", "max", "symm", "inplace", "saturate", "tensorOut" }
local GRID = { "input", "padding", "nrow", "scaleeach", "min", "max", "symmetric", "saturate" }
local DISPLAY = {}
for name in
  ([[
    image zoom min max legend w ox oy scaleeach gui offscreen padding symmetric nrow
    saturate win x y input symm
  ]]):gmatch("%S+")
do
  DISPLAY[#DISPLAY + 1] = name
end

---`(tensor [, min, max, symm, inplace, saturate, tensorOut])`
---Maps the range from `min` to `max`, by default the tensor's own, onto 0 to 1. The arguments go in
---order, or by name in one table. `symm` makes the default range symmetric about 0, and `saturate`
---clamps the result. That is a copy, unless `inplace` is true or `tensorOut` is given.
---@param ... any tensor, min, max, symm, inplace, saturate, tensorOut; or a table of them
---@return torch.Tensor
function show.minmax(...)
  local options = arguments.named("minmax", MINMAX, ...)
  local tensor = options.tensor
  if not torch.isTensor(tensor) or tensor:dim() == 0 then
    fail("minmax", "expected a tensor with elements, got %s", arguments.show(tensor))
  end
  local low = options.min and number("minmax", "min", options.min)
  local high = options.max and number("minmax", "max", options.max)
  if options.symm and not low then
    low = -max(abs(tensor:min()), abs(tensor:max()))
    high = high or -low
  end
  low, high = low or tensor:min(), high or tensor:max()
  local result = options.tensorOut or options.inplace and tensor or tensor.new()
  result:resize(tensor:size()):copy(tensor):add(-low)
  if high ~= low then
    result:div(high - low)
  end
  return options.saturate and result:clamp(0, 1) or result
end

---@param op string
---@param input any
---@return torch.Tensor images a copy on the CPU: N x C x H x W, or one image
local function gather(op, input)
  if type(input) == "table" and input[1] then
    local height, width = arguments.extent(arguments.image(op, input[1]))
    local count = input[1]:nElement()
    local images = torch.Tensor(#input, count // (height * width), height, width)
    for i, image in ipairs(input) do
      local rows, columns = arguments.extent(arguments.image(op, image))
      if rows ~= height or columns ~= width or image:nElement() ~= count then
        local sizes = arguments.show(input[1]) .. " and " .. arguments.show(image)
        fail(op, "images 1 and %d differ in size: %s", i, sizes)
      end
      images[i]:copy(image)
    end
    return images
  elseif not torch.isTensor(input) or input:dim() < 2 or input:dim() > 4 then
    fail(op, "expected an image, a batch or a list of images, got %s", arguments.show(input))
  end
  local images = torch.Tensor(input:size()):copy(input)
  if images:dim() == 3 and images:size(1) ~= 1 and images:size(1) ~= 3 then
    return images:view(images:size(1), 1, arguments.extent(images))
  end
  return images
end

---@param op string
---@param options table
---@return torch.Tensor
local function compose(op, options)
  local function normalise(tensor)
    local saturate = options.saturate ~= false
    return show.minmax(tensor, options.min, options.max, options.symmetric, true, saturate)
  end
  local images = gather(op, options.input)
  if images:dim() < 4 then
    return normalise(images)
  end
  local count, channels, height, width = images:size(1), images:size(2), arguments.extent(images)
  local padding = integer(op, "the padding", options.padding or 0, 0)
  local columns = min(count, integer(op, "nrow", options.nrow or 6, 1))
  if channels ~= 1 and channels ~= 3 then
    fail(op, "images must have 1 or 3 channels, got %d", channels)
  end
  for i = 1, options.scaleeach and count or 0 do
    normalise(images[i])
  end
  local rows, down, across = (count - 1) // columns + 1, height + padding, width + padding
  local grid = images.new(channels, rows * down, columns * across):fill(images:max())
  for i = 0, count - 1 do
    local top, left = i // columns * down + padding // 2, i % columns * across + padding // 2
    grid:narrow(2, top + 1, height):narrow(3, left + 1, width):copy(images[i + 1])
  end
  grid = torch.isTensor(options.input) and options.input:dim() == 3 and grid[1] or grid
  return options.scaleeach and grid or normalise(grid)
end

---`(input [, padding, nrow, scaleeach, min, max, symmetric, saturate])`
---Lays a batch or a list of images out in a grid, with values from 0 to 1. The arguments go in
---order, or by name in one table.
---
---- `padding`: pixels between images; 0 by default.
---- `nrow`: images in each row; 6 by default.
---- `scaleeach`: true gives each image its own range, in place of one for all.
---- `min`, `max`, `symmetric` and `saturate`, which is true by default: as for `image.minmax`.
---@param ... any input, padding, nrow, scaleeach, min, max, symmetric, saturate; or a table of them
---@return torch.Tensor
function show.toDisplayTensor(...)
  return compose("toDisplayTensor", arguments.named("toDisplayTensor", GRID, ...))
end

---A new window, to pass to `image.display` as `win`.
---@return { id: string }
function show.window()
  return { id = panes.newId() }
end

---`(image [, zoom, min, max])`, `({ image =, win =, zoom =, ... })`
---Writes what Torch7 would have shown in a window to a PNG file in the folder `$GTRUN_DISPLAY`, by
---default `display`. It takes the options of `image.toDisplayTensor` too. Pass its result back as
---`win`, or pass a name, to replace the same file.
---@param ... any image, zoom, min, max; or a table of them, of `win`, and of `toDisplayTensor`'s
---@return { id: string, file: string } win pass it again to replace the same file
function show.display(...)
  local given = arguments.named("display", DISPLAY, ...)
  local options = setmetatable({ input = given.image or given.input }, { __index = given })
  options.symmetric = given.symmetric or given.symm
  local picture = compose("display", options)
  local zoom, height, width =
    number("display", "the zoom", given.zoom or 1), arguments.extent(picture)
  local window = given.win or given.w
  window = type(window) == "table" and window or { id = window }
  window.id = window.id or panes.newId()
  window.file = panes.file(window.id, "png")
  files.save(window.file, geometry.scale(picture, width * zoom, height * zoom, "simple"))
  return window
end

return show
