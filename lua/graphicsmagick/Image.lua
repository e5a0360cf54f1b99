-- An image held by GraphicsMagick. Methods that change it return it, so that calls chain. The library
-- sees only bytes: given a file name, it would also act on prefixes and patterns in it.

local errors = require("gtrun.base.errors")
local native = require("gtrun.base.native")("magick", "libgraphicsmagick1-dev")
local open = require("torch.serial.open")
local torch = require("torch")

local ipairs, pairs, pcall, setmetatable, tonumber, type =
  ipairs, pairs, pcall, setmetatable, tonumber, type
local openFile, tostring, unpack = io.open, tostring, table.unpack

---@class gm.Image
---@field package wand any
---@overload fun(source?: string|torch.Tensor, ...): gm.Image
local Image = {}
local meta = { __index = Image }

local SAVED_QUALITY, LARGEST = 85, 1000
local CLASSES = { byte = "ByteTensor", float = "FloatTensor", double = "DoubleTensor" }
local OTHER_SPACES = { LAB = true, HSL = true, HWB = true, YUV = true }

---@param op string
---@param message string a format
---@param ... any
local function fail(op, message, ...)
  errors.raise("graphicsmagick: %s: %s", op, message:format(...))
end

---Calls a method of a wand.
---@param op string for messages
---@param wand any
---@param method string
---@param ... any
---@return any
local function call(op, wand, method, ...)
  if not wand then
    fail(op, "no image has been loaded")
  end
  local ran, result, problem = pcall(native[method], wand, ...)
  if not ran or result == nil and problem then
    fail(op, "%s", problem or tostring(result):gsub("^bad argument .-%((.*)%)$", "%1"))
  end
  return result
end

---@param op string
---@param value any
---@param least integer
---@return integer
local function whole(op, value, least)
  local number = tonumber(value)
  if not (number and number >= least and number < 2 ^ 31) then
    fail(op, "expected a number of at least %d, got %s", least, number or errors.describe(value))
  end
  return number // 1 | 0
end

---@param self gm.Image
---@param name string
---@param ... any
---@return gm.Image
local function change(self, name, ...)
  call(name, self.wand, "change", name, ...)
  return self
end

---Takes a new image, if loading it succeeds.
---@param self gm.Image
---@param op string
---@param ... any a method of the wand, and its arguments
---@return gm.Image
local function replace(self, op, ...)
  local wand = native.new()
  call(op, wand, ...)
  if self.wand then
    self.wand:free()
  end
  self.wand = wand
  return self
end

---@param op string
---@param order any such as "DHW"
---@return integer[] places of the height, the width and the depth in it
local function placesIn(op, order)
  local places = {}
  for i, letter in ipairs({ "H", "W", "D" }) do
    places[i] = type(order) == "string" and #order == 3 and order:find(letter)
    if not places[i] then
      fail(op, "the dimensions must be an order of D, H and W")
    end
  end
  return places
end

---@param op string
---@param channels any
local function checkChannels(op, channels)
  if type(channels) ~= "string" or not channels:find("^[RGBACYMKI]+$") then
    fail(op, "the channels must be letters of RGBACYMKI, such as 'RGB'")
  end
end

---@param tensor torch.Tensor bytes up to 255, or other numbers up to 1
---@param channels string such as "RGB", "RGBA" or "I"
---@param order string such as "DHW"
---@return gm.Image
function Image:fromTensor(tensor, channels, order)
  checkChannels("fromTensor", channels)
  local places = placesIn("fromTensor", order)
  if not torch.isTensor(tensor) or tensor:dim() ~= 3 or tensor:size(places[3]) ~= #channels then
    fail(
      "fromTensor",
      "expected a %s tensor of %s, got %s",
      order,
      channels,
      errors.describe(tensor)
    )
  end
  local pixels = tensor:permute(unpack(places))
  pixels = pixels:type():find("Byte") and pixels:byte():contiguous()
    or torch.FloatTensor(pixels:size()):copy(pixels):clamp(0, 1)
  return replace(self, "fromTensor", "transfer", pixels, channels, true)
end

---@param kind? "byte"|"float"|"double"
---@param channels? string "RGB" by default; "LAB", "HSL", "HWB" and "YUV" convert the image first
---@param order? string "HWD" by default
---@return torch.Tensor
function Image:toTensor(kind, channels, order)
  channels = channels or "RGB"
  if OTHER_SPACES[channels] then
    change(self, "colorspace", channels)
    channels = "RGB"
  end
  checkChannels("toTensor", channels)
  local class, from = CLASSES[kind or "byte"], {}
  if not class then
    fail("toTensor", "the type must be byte, float or double")
  end
  for i, place in ipairs(placesIn("toTensor", order or "HWD")) do
    from[place] = i
  end
  local width, height = self:size()
  local pixels = torch[class](height, width, #channels)
  call("toTensor", self.wand, "transfer", pixels, channels, false)
  return pixels:permute(unpack(from)):contiguous()
end

---@param bytes any a string, or a pointer such as `tensor:data()`
---@param size? integer
---@return gm.Image
function Image:fromBlob(bytes, size)
  bytes = type(bytes) == "string" and bytes:sub(1, size) or require("ffi").string(bytes, size)
  return replace(self, "fromBlob", "decode", bytes)
end
Image.fromString = Image.fromBlob

---@param quality? integer
---@return string bytes a file in the image's `format`
---@return integer size
function Image:toBlob(quality)
  local bytes = call("toBlob", self.wand, "encode", quality and whole("toBlob", quality, 0))
  return bytes, #bytes
end
Image.toString = Image.toBlob

---@param source string|torch.Tensor
---@param ... any for a tensor, as for `fromTensor`
---@return gm.Image
function Image:load(source, ...)
  if type(source) ~= "string" then
    return self:fromTensor(source, ...)
  end
  local file <close>, problem = openFile(source, "rb")
  local bytes, cause = nil, nil
  if file then
    bytes, cause = file:read("a")
  end
  if not bytes then
    fail("load", "%s", problem or source .. ": " .. cause)
  end
  return replace(self, "load: " .. source, "decode", bytes)
end

---@param file string its extension gives the format
---@param quality? integer
---@return gm.Image
function Image:save(file, quality)
  local extension = type(file) == "string" and file:match("%.(%w+)$")
  if not extension then
    fail("save", "expected a file name with an extension")
  end
  local copy, op = call("save", self.wand, "new"), "save: " .. file
  call(op, copy, "change", "format", extension)
  local bytes = call(op, copy, "encode", whole("save", quality or SAVED_QUALITY, 0))
  copy:free()
  open.toReplace("graphicsmagick: save", file, function(draft)
    draft:writeString(bytes)
  end)
  return self
end

---@return gm.Image
function Image:clone()
  return setmetatable({ wand = self.wand and self.wand:new() }, meta)
end

---Returns the width and height, or resizes. A width alone sets the longer side, and a height alone
---the shorter.
---@param width? number
---@param height? number
---@param filter? string such as "Box" or "Lanczos"
---@param blur? number above 1 blurs, and below sharpens
---@return any
---@return integer?
function Image:size(width, height, filter, blur)
  call("size", self.wand, "size")
  local across, down = self.wand:size()
  if not (width or height) then
    return across, down
  elseif not (width and height) then
    local side, from =
      whole("size", width or height, 1), (width and math.max or math.min)(across, down)
    width, height = math.max(across * side // from, 1), math.max(down * side // from, 1)
  end
  width, height = whole("size", width, 1), whole("size", height, 1)
  return change(self, "size", width, height, filter or "Undefined", blur or 1)
end

---@param width number
---@param height number
---@param x? number
---@param y? number
---@return gm.Image
function Image:crop(width, height, x, y)
  width, height = whole("crop", width, 1), whole("crop", height, 1)
  return change(self, "crop", width, height, whole("crop", x or 0, 0), whole("crop", y or 0, 0))
end

---@param width number
---@param height number
---@param ... number red, green and blue
---@return gm.Image
function Image:addBorder(width, height, ...)
  return change(self, "addBorder", whole("addBorder", width, 0), whole("addBorder", height, 0), ...)
end

---@param factors number[] of JPEG's components: {2, 1, 1} halves the colour's resolution
---@return gm.Image
function Image:samplingFactors(factors)
  return change(self, "samplingFactors", unpack(factors))
end

---Returns a profile, or converts the image to one.
---@param name string such as "icm"
---@param bytes? string
---@return any
function Image:profile(name, bytes)
  return bytes and change(self, "profile", name, bytes)
    or call("profile", self.wand, "get", "profile", name)
end

---@param name? string all of them by default
---@return gm.Image
function Image:removeProfile(name)
  return change(self, "profile", name or "*")
end

-- Each returns a property, or with a value sets it.
for _, name in ipairs({ "colorspace", "depth", "format", "gamma", "type" }) do
  Image[name] = function(self, value)
    return value and change(self, name, value) or call(name, self.wand, "get", name)
  end
end

-- These pass on numbers, and need this many. The bound keeps a blur's kernel to a size that ends.
for name, needed in pairs({
  blur = 2,
  flip = 0,
  flop = 0,
  gammaCorrection = 1,
  negate = 0,
  rotate = 1,
  sharpen = 2,
  unsharpMask = 4,
}) do
  Image[name] = function(self, ...)
    local values = { ... }
    for i = 1, math.max(needed, #values) do
      if not (type(values[i]) == "number" and math.abs(values[i]) <= LARGEST) then
        fail(name, "expected a number from -%d to %d as argument %d", LARGEST, LARGEST, i)
      end
    end
    if needed > 1 and (values[1] < 0 or values[2] <= 0) then
      fail(name, "expected a radius of at least 0 and a sigma above 0")
    end
    return change(self, name, ...)
  end
end

---@param source? string|torch.Tensor
---@param ... any
---@return gm.Image
function Image.new(source, ...)
  local self = setmetatable({}, meta)
  return source and self:load(source, ...) or self
end

return setmetatable(Image --[[@as table]], {
  __call = function(_, ...)
    return Image.new(...)
  end,
})
