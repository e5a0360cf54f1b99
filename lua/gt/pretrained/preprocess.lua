-- Prepares an image as timm or transformers does: scaled with Pillow's smoothing filters, cut to
-- its centre, and normalised. Scaling and cutting are one matrix product along each axis.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local source = require("gt.pretrained.source")
local text = require("gt.pretrained.text")
local torch = require("torch")

local abs, floor, max, min = math.abs, math.floor, math.max, math.min

---@type table<string, { reach: number, at: fun(distance: number): number }>
local FILTERS = {
  bilinear = {
    reach = 1,
    at = function(x)
      return max(1 - x, 0)
    end,
  },
  bicubic = { -- Catmull-Rom
    reach = 2,
    at = function(x)
      return x < 1 and 1 - x * x * (5 - 3 * x) / 2 or x < 2 and (1 - x) * (2 - x) ^ 2 / 2 or 0
    end,
  },
}

local OF_TIMM = {
  input_size = { fields.list(fields.whole(1), 3), { 3, 224, 224 } },
  interpolation = { fields.oneOf("bicubic", "bilinear"), "bicubic" },
  crop_mode = { fields.oneOf("center"), "center" },
  crop_pct = {
    fields.kind("above 0 and at most 1", function(share)
      return type(share) == "number" and share > 0 and share <= 1
    end),
    0.875,
  },
  mean = { fields.list(fields.finite), { 0.485, 0.456, 0.406 } },
  std = { fields.list(fields.positive), { 0.229, 0.224, 0.225 } },
}

---@param filter table
---@param length integer pixels along an axis
---@param scaled integer how many they become
---@param kept integer how many of those stay
---@param evenly? boolean half a pixel that is cut off goes to the even side, and not to the far one
---@return torch.Tensor matrix kept x length
local function resampler(filter, length, scaled, kept, evenly)
  local matrix, step = torch.FloatTensor(kept, length):zero(), length / scaled
  local spread, spare = max(step, 1), scaled - kept
  local skipped = spare // 2 + (evenly and spare % 4 == 3 and 1 or 0)
  for i = 1, kept do
    local row, centre = matrix[i], (skipped + i - 0.5) * step
    local reach = filter.reach * spread
    for j = max(floor(centre - reach), 1), min(floor(centre + reach) + 1, length) do
      row[j] = filter.at(abs(j - 0.5 - centre) / spread)
    end
    row:div(row:sum())
  end
  return matrix
end

---@param picture any
---@param planes integer
---@return torch.Tensor pixels float, from 0 to 1, with that many planes
local function toPlanes(picture, planes)
  local dims = torch.isTensor(picture) and picture:dim() or 0
  local given = dims == 2 and 1 or dims == 3 and picture:size(1) or 0
  local colours = given ~= planes and (given == 2 or given == 4) and given - 1 or given
  if colours ~= planes and colours ~= 1 then
    local message = "preprocess: expected an image of 1 or %d planes x height x width, got %s"
    errors.raise(message, planes, errors.describe(picture))
  end
  local height, width = picture:size(dims - 1), picture:size(dims)
  local pixels = torch.FloatTensor(given, height, width):copy(picture)
  if torch.type(picture):find("ByteTensor$") then
    pixels:div(255)
  elseif not (pixels:min() >= -0.5 and pixels:max() <= 1.5) then
    local message = "preprocess: expected bytes, or values from 0 to 1, got values from %g to %g"
    errors.raise(message, pixels:min(), pixels:max())
  end
  return pixels:narrow(1, 1, colours):expand(planes, height, width)
end

---What is done to an image, whichever file says so.
---@class gt.pretrained.Recipe
---@field filter table
---@field shorter? integer what the shorter side is scaled to
---@field size? integer[] or else the height and width; with neither it keeps its size
---@field crop? integer[] the height and width of the centre that stays
---@field evenly? boolean
---@field factor number on values from 0 to 1
---@field mean number[] for each plane
---@field std number[]

---@param config table
---@param place string
---@return gt.pretrained.Recipe
local function timmRecipe(config, place)
  local given = fields.one(place, "pretrained_cfg", fields.table, config.pretrained_cfg or config)
  local settings = fields.pick(place, given, OF_TIMM)
  local planes, rows, columns = table.unpack(settings.input_size)
  if #settings.mean ~= planes or #settings.std ~= planes or rows ~= columns then
    errors.raise("%s: expected a square input_size, and a mean and a std for each plane", place)
  end
  return {
    filter = FILTERS[settings.interpolation],
    shorter = floor(rows / settings.crop_pct),
    crop = { rows, columns },
    evenly = true,
    factor = 1,
    mean = settings.mean,
    std = settings.std,
  }
end

local SIDE, ON = fields.whole(1), { fields.flag, true }
local SIZE = fields.either(SIDE, fields.table)
local PROCESSOR = {
  fields.oneOf("ViTImageProcessor", "ViTImageProcessorFast", "ViTFeatureExtractor"),
  optional = true,
}
local OF_TRANSFORMERS = {
  image_processor_type = PROCESSOR,
  feature_extractor_type = PROCESSOR,
  do_resize = ON,
  size = { SIZE, 224 },
  resample = { fields.oneOf(2, 3), 2 }, -- Pillow's numbers for bilinear and bicubic
  do_center_crop = { fields.flag, false },
  crop_size = { SIZE, 224 },
  do_rescale = ON,
  rescale_factor = { fields.positive, 1 / 255 },
  do_normalize = ON,
  image_mean = { fields.either(fields.finite, fields.list(fields.finite)), 0.5 },
  image_std = { fields.either(fields.positive, fields.list(fields.positive)), 0.5 },
  do_pad = { fields.oneOf(false), false },
  crop_pct = { fields.oneOf(1), 1 },
}

---@param place string
---@param size any a side, or a table of sides
---@return integer[]? heightAndWidth
---@return integer? shorter
local function readSize(place, size)
  if type(size) == "number" then
    return { size, size }
  elseif size.shortest_edge then
    return nil, fields.options(place, size, { shortest_edge = { SIDE } }).shortest_edge
  end
  size = size[1] and { height = size[1], width = size[2] } or size
  size = fields.options(place, size, { height = { SIDE }, width = { SIDE } })
  return { size.height, size.width }
end

---@param config table preprocessor_config.json
---@param place string
---@return gt.pretrained.Recipe
local function transformersRecipe(config, place)
  local given = fields.pick(place, config, OF_TRANSFORMERS)
  local recipe = { filter = given.resample == 2 and FILTERS.bilinear or FILTERS.bicubic }
  if given.do_resize then
    recipe.size, recipe.shorter = readSize(place .. ": size", given.size)
  end
  recipe.crop = given.do_center_crop and readSize(place .. ": crop_size", given.crop_size) or nil
  recipe.factor = 255 * (given.do_rescale and given.rescale_factor or 1)
  for name, neutral in pairs({ mean = 0, std = 1 }) do
    local value = given.do_normalize and given["image_" .. name] or neutral
    recipe[name] = type(value) == "table" and value or { value, value, value }
  end
  if #recipe.mean ~= #recipe.std then
    errors.raise("%s: expected an image_mean and an image_std for each plane", place)
  end
  return recipe
end

---@param from gt.pretrained.Source
---@return gt.pretrained.Recipe
local function recipeOf(from)
  local file = "preprocessor_config.json"
  if not from:present(file) then
    local config, place = source.config(from)
    if config.pretrained_cfg or config.architecture or config.input_size then
      return timmRecipe(config, place)
    end
  end
  local path = source.need(from, file)
  local config, place = text.readJson(from.op, path), from.op .. ": " .. path
  if not (config.image_processor_type or config.feature_extractor_type) then
    local model, where = source.config(from) -- whose type then says which processor is meant
    fields.one(where, "model_type", fields.oneOf("vit"), model.model_type)
  end
  return transformersRecipe(config, place)
end

---@param from gt.pretrained.Source
---@return fun(picture: torch.Tensor): torch.Tensor
return function(from)
  local recipe = recipeOf(from)
  return function(picture)
    local pixels = toPlanes(picture, #recipe.mean)
    local height, width = pixels:size(2), pixels:size(3)
    local shorter, least = recipe.shorter or min(height, width), min(height, width)
    local size = recipe.size or { shorter * height // least, shorter * width // least }
    local rows, columns = table.unpack(recipe.crop or size)
    if rows > size[1] or columns > size[2] then
      errors.raise("preprocess: cannot cut %dx%d from %dx%d", rows, columns, size[1], size[2])
    end
    local down = resampler(recipe.filter, height, size[1], rows, recipe.evenly)
    local across = resampler(recipe.filter, width, size[2], columns, recipe.evenly):t()
    local input = torch.FloatTensor(#recipe.mean, rows, columns)
    for plane, mean in ipairs(recipe.mean) do
      input[plane]:mm(down, (pixels[plane] * across):clamp(0, 1)):clamp(0, 1)
      input[plane]:mul(recipe.factor):add(-mean):div(recipe.std[plane])
    end
    return input
  end
end
