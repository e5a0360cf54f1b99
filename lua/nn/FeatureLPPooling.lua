-- The p-th root of the sum of the p-th powers in each window of neighbouring features.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---F features become `floor((F - width) / stride) + 1`, and the other dimensions stay.
---@class nn.FeatureLPPooling : nn.Module
local FeatureLPPooling, parent = torch.class("nn.FeatureLPPooling", "nn.Module", nn)

local SUM = 3

---@param width integer features in a window
---@param stride integer features between windows
---@param power number p
---@param batchMode? boolean true if the features are the second dimension; by default they are the
---first
function FeatureLPPooling:__init(width, stride, power, batchMode)
  parent.__init(self)
  self.width, self.stride = check.size("the width", width), check.size("the stride", stride)
  if check.number("the power", power) <= 0 then
    errors.raise("expected a positive power, got %s", power)
  end
  self.power, self.batch_mode = power, check.flag("batchMode", batchMode) or false
end

grid.keepsScratch(FeatureLPPooling, parent)

---@param layer nn.Module
---@param name string
---@param tensor torch.Tensor
---@return torch.Tensor images of one plane, features x all that follows them
local function images(layer, name, tensor)
  local dim = check.dimension(tensor, layer.batch_mode and 2 or 1)
  return grid
    .wide(layer, name, tensor)
    :view(dim == 2 and tensor:size(1) or 1, 1, tensor:size(dim), -1)
end

---@param input torch.Tensor
---@return torch.Tensor output
function FeatureLPPooling:updateOutput(input)
  local x = images(self, "input", input)
  local size, norms = grid.measure(self, input, input:dim()), grid.scratch(self, "norms", x)
  local powers = grid.scratch(self, "powers", x):pow(x, self.power)
  kernels.pool(norms, nil, powers, self.width, 1, self.stride, 1, 0, 0, 1, 1, SUM, false)
  size[self.batch_mode and 2 or 1] = norms:size(3)
  return grid.store(self.output, norms:pow(1 / self.power), size)
end

---A window whose output is 0 passes no gradient.
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function FeatureLPPooling:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  local norms, x = grid.kept(self, "norms"), images(self, "input", input)
  grid.checkGradient(gradOutput, input, self.output:size():totable())
  local shares, sums = grid.scratch(self, "shares", x), grid.scratch(self, "sums", x)
  shares
    :pow(norms, 1 - self.power)
    :maskedFill(norms:eq(0), 0)
    :cmul(images(self, "gradOutput", gradOutput))
  kernels.pool_grad(sums, x, shares, nil, self.width, 1, self.stride, 1, 0, 0, 1, 1, SUM, false)
  sums:cmul(grid.scratch(self, "powers", x):pow(x, self.power - 1))
  return grid.store(self.gradInput, sums, input:size():totable())
end

return FeatureLPPooling
