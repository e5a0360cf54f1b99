-- The `graphicsmagick` package: images in any format that GraphicsMagick has.

local Image = require("graphicsmagick.Image")

local gm = { Image = Image }

---@param file string
---@param kind? "float"|"double"|"byte"
---@return torch.Tensor image 3 x H x W
function gm.load(file, kind)
  return Image(file):toTensor(kind or "float", "RGB", "DHW")
end

---@param file string its extension gives the format
---@param image torch.Tensor 3 x H x W
---@param quality? integer
function gm.save(file, image, quality)
  Image(image, "RGB", "DHW"):save(file, quality)
end

---@param file string
---@return { width: integer, height: integer, format: string }
function gm.info(file)
  local image = Image(file)
  local width, height = image:size()
  return { width = width, height = height, format = image:format() }
end

return gm
