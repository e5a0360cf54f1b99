-- Crops, flips and normalises images on whichever device they are.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local setmetatable = setmetatable

---@class gt.data.Augment
---@field options table
---@field kept table<string, torch.Tensor> buffers, by purpose
local Augment = {}
Augment.__index = Augment

---@param options table
---@return gt.data.Augment
function Augment.new(options)
  return setmetatable({ options = options, kept = {} }, Augment)
end

---@param purpose string
---@param class string
---@return torch.Tensor
function Augment:buffer(purpose, class)
  if torch.type(self.kept[purpose]) ~= class then
    self.kept[purpose] = torch.getmetatable(class).new()
  end
  return self.kept[purpose]
end

---@param images torch.Tensor
---@param windows torch.Tensor from gt.data.gather
---@return torch.Tensor
function Augment:crop(images, windows)
  local class, padding = torch.type(images), self.options.padding
  local count, channels, height, width = table.unpack(images:size():totable())
  if padding > 0 then
    local padded = self:buffer("padded", class)
    padded:resize(count, channels, height + 2 * padding, width + 2 * padding):zero()
    padded:narrow(3, padding + 1, height):narrow(4, padding + 1, width):copy(images)
    images = padded
  end
  if self.options.crop then
    height, width = table.unpack(self.options.crop)
  end
  local rows = windows:narrow(2, 1, height):unfold(2, height, 1):unfold(3, 1, 1)
  local columns = windows:narrow(2, height + 1, width):unfold(2, width, 1):unfold(3, width, 1)
  local band = self:buffer("band", class)
  band:gather(images, 3, rows:expand(count, channels, height, images:size(4)))
  return self
    :buffer("cropped", class)
    :gather(band, 4, columns:expand(count, channels, height, width))
end

---@param name "mean"|"std"
---@param images torch.Tensor
---@return number|torch.Tensor value one number, or a tensor of the images' shape
function Augment:statistic(name, images)
  local values = self.options[name]
  if #values == 1 then
    return values[1]
  elseif images:dim() < 2 or images:size(2) ~= #values then
    errors.raise(
      "gt.data: '%s' has %d channels, which does not fit %s",
      name,
      #values,
      errors.describe(images)
    )
  end
  local vector = self:buffer(name, torch.type(images))
  if vector:dim() == 0 then
    vector:resize(#values):copy(torch.DoubleTensor(values))
  end
  local sizes = torch.LongStorage(images:dim()):fill(1)
  sizes[2] = #values
  return vector:view(sizes):expandAs(images)
end

---In float at least, so that a 16-bit result is rounded only once.
---@param images torch.Tensor
---@return torch.Tensor
function Augment:normalise(images)
  local wanted = self.options.types[1] or torch.type(images)
  local cuda, double = torch.type(images):find("Cuda"), wanted:find("Double")
  local kind = (cuda and "Cuda" or "") .. (double and "Double" or cuda and "" or "Float")
  local result =
    self:buffer("normalised", "torch." .. kind .. "Tensor"):resizeAs(images):copy(images)
  if self.options.mean then
    result:csub(self:statistic("mean", result))
  end
  if self.options.std then
    local deviation = self:statistic("std", result)
    result[torch.isTensor(deviation) and "cdiv" or "div"](result, deviation)
  end
  return result
end

---@param images torch.Tensor
---@param windows? torch.Tensor
---@return torch.Tensor result overwritten by the next call
function Augment:apply(images, windows)
  images = windows and self:crop(images, windows) or images
  return (self.options.mean or self.options.std) and self:normalise(images) or images
end

return Augment
