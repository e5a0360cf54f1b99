-- The weighted mean around each pixel, over all planes, for subtractive and divisive normalisation.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local torch = require("torch")

local neighbourhood = {}

---@param layer nn.Module
---@param planes? integer 1 by default
---@param kernel? torch.Tensor 9x9 ones by default; a vector is used along both sides
function neighbourhood.set(layer, planes, kernel)
  layer.nInputPlane = check.size("nInputPlane", planes or 1)
  kernel = kernel or torch.ones(9, 9)
  local dims = torch.isTensor(kernel) and kernel:dim() or 0
  if dims ~= 1 and dims ~= 2 or kernel:size(1) % 2 == 0 or kernel:size(dims) % 2 == 0 then
    errors.raise("expected a 1-D or 2-D kernel with odd sides, got %s", errors.describe(kernel))
  elseif kernel:sum() == 0 then
    errors.raise("expected a kernel whose sum is not 0")
  end
  layer.kernel = torch.Tensor(kernel:size()):copy(kernel):div(kernel:sum() * layer.nInputPlane)
end

---@param layer nn.Module
---@param input any
---@return torch.Tensor batch of 32 bits or more
function neighbourhood.batch(layer, input)
  local size = grid.measure(layer, input, 3)
  if size[#size - 2] ~= layer.nInputPlane then
    errors.raise("expected %d input channels, got %s", layer.nInputPlane, errors.describe(input))
  end
  return grid.wide(layer, "input", input):view(-1, table.unpack(size, #size - 2))
end

---@param layer nn.Module
---@param name string of the scratch for the result
---@param batch torch.Tensor
---@param adjoint? boolean spread each pixel over its neighbours instead, as the gradient does
---@return torch.Tensor sums one plane for each image, weighted by the kernel
function neighbourhood.sum(layer, name, batch, adjoint)
  local kernel = grid.wide(layer, "kernel", layer.kernel)
  if kernel:dim() == 1 then
    kernel = grid.scratch(layer, "square", kernel):ger(kernel, kernel)
  end
  local kH, kW = kernel:size(1), kernel:size(2)
  local filter, result = kernel:view(1, 1, kH, kW), grid.scratch(layer, name, batch)
  local plane = grid.scratch(layer, "plane", batch):sum(batch, 2)
  if adjoint then
    kernels.conv_grad_input(result, plane, plane, filter, kH, kW, 1, 1, kH // 2, kW // 2, 1, 1, 1)
  else
    kernels.conv(result, plane, filter, nil, kH, kW, 1, 1, kH // 2, kW // 2, 1, 1, 1)
  end
  return result
end

---@param layer nn.Module
---@param batch torch.Tensor
---@return torch.Tensor coverage the kernel's weight that falls inside the image, at each pixel
function neighbourhood.coverage(layer, batch)
  local size = { 1, 1, batch:size(3), batch:size(4) }
  local ones = grid.scratch(layer, "ones", batch, size):fill(layer.nInputPlane)
  return neighbourhood.sum(layer, "coverage", ones):expandAs(batch)
end

return neighbourhood
