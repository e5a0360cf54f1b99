-- Prepares an image as timm does for evaluation: scaled with Pillow's smoothing filters, cut to
-- its centre, and normalised. Scaling and cutting are one matrix product along each axis.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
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

local RULES = {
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
---@return torch.Tensor matrix kept x length
local function resampler(filter, length, scaled, kept)
  local matrix, step = torch.FloatTensor(kept, length):zero(), length / scaled
  local spread, spare = max(step, 1), scaled - kept
  local skipped = spare // 2 + (spare % 4 == 3 and 1 or 0) -- a half goes to the even side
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

---@param config table
---@param place string
---@return fun(picture: torch.Tensor): torch.Tensor
return function(config, place)
  local given = fields.one(place, "pretrained_cfg", fields.table, config.pretrained_cfg or config)
  local settings = fields.pick(place, given, RULES)
  local filter, planes, rows, columns =
    FILTERS[settings.interpolation], table.unpack(settings.input_size)
  if #settings.mean ~= planes or #settings.std ~= planes or rows ~= columns then
    errors.raise("%s: expected a square input_size, and a mean and a std for each plane", place)
  end
  local shorter = floor(rows / settings.crop_pct)
  return function(picture)
    local pixels = toPlanes(picture, planes)
    local height, width = pixels:size(2), pixels:size(3)
    local least = min(height, width)
    local down = resampler(filter, height, shorter * height // least, rows)
    local across = resampler(filter, width, shorter * width // least, columns):t()
    local input = torch.FloatTensor(planes, rows, columns)
    for plane = 1, planes do
      input[plane]:mm(down, (pixels[plane] * across):clamp(0, 1)):clamp(0, 1)
      input[plane]:add(-settings.mean[plane]):div(settings.std[plane])
    end
    return input
  end
end
