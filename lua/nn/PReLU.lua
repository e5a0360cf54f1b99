-- `x` if it is positive, else `weight * x`, with a learnt weight that starts at 0.25.

local broadcast = require("nn.internal.broadcast")
local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local max = math.max

---@class nn.PReLU : nn.Module
---@field nOutputPlane integer 0 if all planes share one slope
---@field weight torch.Tensor
local PReLU, parent = torch.class("nn.PReLU", "nn.Module", nn)

---@param planes? integer learn a slope for each of this many channels, the second dimension of a
---batch; by default all share one
function PReLU:__init(planes)
  parent.__init(self)
  self.nOutputPlane = check.size("nOutputPlane", planes or 0, 0)
  self.weight = torch.Tensor(max(self.nOutputPlane, 1)):fill(0.25)
  self.gradWeight = torch.zeros(self.weight:size(1))
end

---The planes are the second dimension; or the first, of a vector or where only that fits an image.
---@param slopes torch.Tensor
---@param input torch.Tensor
---@return torch.Tensor view that lines up with the input
local function byPlane(slopes, input)
  local count, sizes = slopes:nElement(), {}
  local first = input:dim() == 1 or input:dim() == 3 and input:size(2) ~= count
  local dim = check.dimension(input, first and 1 or 2)
  if count > 1 and input:size(dim) ~= count then
    errors.raise("expected %d planes, got %s", count, errors.describe(input))
  end
  for d = 1, input:dim() do
    sizes[d] = d == dim and count or 1
  end
  return slopes:view(torch.LongStorage(sizes))
end

---@param input torch.Tensor
---@return torch.Tensor output
function PReLU:updateOutput(input)
  check.tensor("input", input)
  kernels.prelu(self.output, input, input, byPlane(self.weight, input):expandAs(input))
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function PReLU:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.prelu(self.gradInput, gradOutput, input, byPlane(self.weight, input):expandAs(input))
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function PReLU:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    local terms = scratch.like(self, "terms", input):cmin(input, 0):cmul(gradOutput)
    broadcast.accumulate(self, byPlane(self.gradWeight, input), terms, scale)
  end
end

return PReLU
