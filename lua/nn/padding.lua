-- What the layers that pad images share.

local check = require("nn.check")
local errors = require("gt.errors")
local torch = require("torch")

local padding = {}

---@param layer nn.Module
---@param left integer
---@param right? integer
---@param top? integer
---@param bottom? integer
function padding.set(layer, left, right, top, bottom)
  layer.pad_l = check.number("the padding", left)
  layer.pad_r = check.number("the padding", right or left)
  layer.pad_t = check.number("the padding", top or left)
  layer.pad_b = check.number("the padding", bottom or left)
end

---@param layer nn.Module
---@param input torch.Tensor
---@return integer dim that of the rows; the columns follow it
---@return torch.Storage size of the output
function padding.measure(layer, input)
  check.image(input)
  local dim, size = input:dim() - 1, input:size()
  size[dim] = size[dim] + layer.pad_t + layer.pad_b
  size[dim + 1] = size[dim + 1] + layer.pad_l + layer.pad_r
  if size[dim] < 1 or size[dim + 1] < 1 then
    errors.raise("cropping leaves nothing of %s", errors.describe(input))
  end
  return dim, size
end

---@param layer nn.Module
---@return string
function padding.text(layer)
  local format = "%s(l=%d, r=%d, t=%d, b=%d)"
  return format:format(torch.type(layer), layer.pad_l, layer.pad_r, layer.pad_t, layer.pad_b)
end

return padding
