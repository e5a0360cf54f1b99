-- Reading and writing JPEG, PNG, PPM and PGM, in files and in ByteTensors.

local arguments = require("image.arguments")
local color = require("image.color")
local native = require("image.native")
local open = require("torch.serial.open")
local orientation = require("image.orientation")
local torch = require("torch")

local ipairs, pairs, pcall, type, openFile = ipairs, pairs, pcall, type, io.open
local fail, show = arguments.fail, arguments.show

---@class image
local files = {}

---`image.load` refuses a file that claims more pixels than this, 180 million at first, before
---decoding it: a few kilobytes can claim enough to fill all memory.
files.maxPixels = 180000000

local DEFAULT_QUALITY = 75
local SIGNATURES = { JPEG = "^\255\216\255", PNG = "^\137PNG", PPM = "^P[1-7][%s#]" }
local EXTENSIONS = { jpg = "JPEG", jpeg = "JPEG", png = "PNG", ppm = "PPM", pgm = "PPM" }
local OTHER_FORMATS = {
  ["^GIF8"] = "GIF",
  ["^BM"] = "BMP",
  ["^RIFF....WEBP"] = "WebP",
  ["^II%*\0"] = "TIFF",
  ["^MM\0%*"] = "TIFF",
  ["^....ftyp"] = "HEIF or AVIF",
}
local TYPES = { "float", "double", "byte" }

---@param op string
---@param name any
local function checkName(op, name)
  if type(name) ~= "string" then
    fail(op, "expected a file name, got %s", show(name))
  end
end

---@param op string
---@param name string
---@return string bytes
---@return string name
local function fromFile(op, name)
  checkName(op, name)
  local file <close>, problem = openFile(name, "rb")
  if not file then
    fail(op, "%s", problem)
  end
  ---@cast file -?
  local bytes, cause = file:read("a")
  if not bytes then
    fail(op, "%s: %s", name, cause)
  end
  return bytes, name
end

---@param op string
---@param tensor torch.Tensor
---@return string bytes
---@return string name for messages
local function fromTensor(op, tensor)
  if torch.type(tensor) ~= "torch.ByteTensor" then
    fail(op, "expected a torch.ByteTensor, got %s", show(tensor))
  end
  local bytes = tensor:dim() > 0 and tensor:clone():storage():string() or ""
  return bytes, ("the %d bytes given"):format(#bytes)
end

---By content, since data sets hold files with the wrong extension.
---@param op string
---@param bytes string
---@param name string
---@return string format
local function formatOf(op, bytes, name)
  for format, signature in pairs(SIGNATURES) do
    if bytes:find(signature) then
      return format
    end
  end
  local guess = open.guess(bytes:sub(1, 16))
  for signature, format in pairs(OTHER_FORMATS) do
    guess = bytes:find(signature) and "it looks like " .. format .. "; convert it first" or guess
  end
  fail(op, "%s: not a JPEG, PNG, PPM or PGM image: %s", name, guess)
  return ""
end

---Calls `measure` or `decode` of the C module.
---@param op string
---@param action function
---@param bytes string
---@param name string
---@param kind? string
---@return any, any, any
local function read(op, action, bytes, name, kind)
  local format = formatOf(op, bytes, name)
  local ran, first, second, third = pcall(action, format, bytes, kind)
  if not (ran and first) then
    fail(op, "%s: cannot read this %s: %s", name, format, ran and second or first)
  end
  return first, second, third
end

---@param op string
---@param bytes string
---@param name string
---@return integer channels
---@return integer height once it is upright
---@return integer width
---@return integer orientation
local function measure(op, bytes, name)
  local channels, height, width = read(op, native.measure, bytes, name)
  local code = orientation.of(formatOf(op, bytes, name), bytes)
  if code >= 5 then
    height, width = width, height
  end
  return channels, height, width, code
end

---@param op string
---@param bytes string
---@param name string
---@param kind string
---@return torch.Tensor upright
local function decode(op, bytes, name, kind)
  local _, height, width, code = measure(op, bytes, name)
  local limit = require("image").maxPixels
  if height * width > limit then
    local message = "%s: it has %d x %d pixels, and the limit, image.maxPixels, is %.0f"
    fail(op, message, name, width, height, limit)
  end
  return orientation.apply(read(op, native.decode, bytes, name, kind), code)
end

---Alpha is dropped. As in Torch7, grey made from colour has no channel dimension.
---@param image torch.Tensor
---@param depth integer?
---@return torch.Tensor
local function withDepth(image, depth)
  local channels = image:size(1)
  if not depth or depth == channels then
    return image
  elseif channels < 3 then
    return image:narrow(1, 1, 1):repeatTensor(depth, 1, 1)
  end
  local rgb = image:narrow(1, 1, 3)
  return depth == 3 and rgb or color.rgb2y(rgb)[1]
end

---@param op string
---@param source fun(op: string, from: any): string, string
---@return fun(from: string|torch.Tensor, depth?: integer, type?: "byte"|"float"|"double"): torch.Tensor
local function decoder(op, source)
  return function(from, depth, kind)
    depth = depth and arguments.integer(op, "the depth", depth)
    if depth and depth ~= 1 and depth ~= 3 and depth ~= 4 then
      fail(op, "the depth must be 1 or 3, got %d", depth)
    end
    local default = not kind and torch.getdefaulttensortype()
    kind = default == "torch.DoubleTensor" and "double"
      or arguments.choice(op, "the type", kind or nil, TYPES)
    local bytes, name = source(op, from)
    local image = withDepth(decode(op, bytes, name, kind), depth ~= 4 and depth or nil)
    return default and image:type(default) or image
  end
end

---`image.load(name [, depth [, type]]): torch.Tensor`, `loadJPG`, `loadPNG`, `loadPPM`
---Reads a JPEG, PNG, PPM or PGM file, told apart by its content, as C x H x W. A photo is turned
---upright as its EXIF data says. Gamma and colour profiles are not applied.
---
---- `depth`: by default the image has the file's channels, alpha included. 3 drops alpha and
---  repeats grey. 1 makes colour grey, and that result is H x W.
---- `type`: "byte", "float" or "double"; by default that of `torch.Tensor`.

---`image.decompress(bytes [, depth [, type]]): torch.Tensor`, `decompressJPG`, `decompressPNG`,
---`decompressPPM`
---As `image.load`, from a ByteTensor that holds a file's bytes.

for _, suffix in ipairs({ "", "JPG", "PNG", "PPM" }) do
  files["load" .. suffix] = decoder("load" .. suffix, fromFile)
  files["decompress" .. suffix] = decoder("decompress" .. suffix, fromTensor)
end

---`image.getJPGsize(name)`, `getPNGsize`, `getPPMsize` As `image.getSize`, but returns three
---numbers.

for _, op in ipairs({ "getJPGsize", "getPNGsize", "getPPMsize" }) do
  files[op] = function(name)
    local channels, height, width = measure(op, fromFile(op, name))
    return channels, height, width
  end
end

---A file's channels, height and width, once upright, without decoding its pixels.
---@param name string
---@return torch.Tensor size
function files.getSize(name)
  return torch.LongTensor({ measure("getSize", fromFile("getSize", name)) }):resize(3)
end

---@param op string
---@param format string
---@param image torch.Tensor
---@param quality? number
---@param name? string
---@return string bytes
local function encode(op, format, image, quality, name)
  quality = arguments.integer(op, "the quality", quality or DEFAULT_QUALITY)
  if quality < 0 or quality > 100 then
    fail(op, "the quality must be from 0 to 100, got %d", quality)
  end
  if torch.isTensor(image) and image:dim() == 4 and image:size(1) == 1 then
    image = image[1]
  end
  local bytes, cause = native.encode(format, arguments.native(arguments.image(op, image)), quality)
  if not bytes then
    fail(op, "%s%s", name and name .. ": " or "", cause)
  end
  return bytes
end

---@param op string
---@param format string
---@param name string
---@param image torch.Tensor
---@param quality? number
local function write(op, format, name, image, quality)
  checkName(op, name)
  local bytes = encode(op, format, image, quality, name)
  open.toReplace("image." .. op, name, function(file)
    file:writeString(bytes)
  end)
end

---`image.saveJPG(name, src [, quality])`, `savePNG`, `savePPM`, `savePGM`
---As `image.save`, in that format whatever the extension.

for op, format in pairs({ saveJPG = "JPEG", savePNG = "PNG", savePPM = "PPM", savePGM = "PPM" }) do
  files[op] = function(name, image, quality)
    write(op, format, name, image, quality)
  end
end

---`image.compressJPG(src [, quality]): torch.Tensor`, `compressPNG(src): torch.Tensor`
---The bytes of the file that `image.save` would write, as a ByteTensor.

for op, format in pairs({ compressJPG = "JPEG", compressPNG = "PNG" }) do
  files[op] = function(image, quality)
    return torch.ByteTensor(torch.ByteStorage():string(encode(op, format, image, quality)))
  end
end

---The loader and the saver for each extension. `save` also uses the savers that a script adds.
---@type table<string, { loader: function, saver: function }>
files.supported_filetypes = {}
for extension, format in pairs(EXTENSIONS) do
  local entry = {
    loader = files.load,
    saver = function(name, image, quality)
      write("save", format, name, image, quality)
    end,
  }
  files.supported_filetypes[extension] = entry
  files.supported_filetypes[extension:upper()] = entry
end

---Whether `image.supported_filetypes` has an extension, such as "png".
---@param extension string
---@return boolean
function files.is_supported(extension)
  return files.supported_filetypes[extension] ~= nil
end

---Writes an image with 8 bits a sample. Bytes are written as they are; other types are clamped to
---the range from 0 to 1, and truncated to a level, so that 0.5 becomes 127. The file is replaced
---only once the new one is complete.
---@param name string ends in .png, .jpg, .jpeg, .ppm or .pgm, which gives the format
---@param image torch.Tensor
---@param quality? number of a JPEG, from 0 to 100; 75 by default
function files.save(name, image, quality)
  checkName("save", name)
  local entry = files.supported_filetypes[(name:match("%.(%w+)$") or ""):lower()]
  if not entry then
    fail("save", "%s: the name must end in .png, .jpg, .jpeg, .ppm or .pgm", name)
  end
  entry.saver(name, image, quality)
end

return files
