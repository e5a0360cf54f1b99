-- Divides each pixel by the weighted root mean square of its neighbourhood in all planes.
-- As in Torch7, the correction for the kernel's weight is applied after the root.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local neighbourhood = require("nn.internal.neighbourhood")
local nn, torch = require("nn"), require("torch")

---The shape, N x C x H x W, stays. 16-bit layers normalise in float.
---@class nn.SpatialDivisiveNormalization : nn.Module
---@field kernel torch.Tensor sums to 1 / nInputPlane; of a vector, its outer square does
local SpatialDivisiveNormalization, parent =
  torch.class("nn.SpatialDivisiveNormalization", "nn.Module", nn)

---@param nInputPlane? integer channels; 1 by default
---@param kernel? torch.Tensor the weights of a neighbourhood, with odd sides; a vector is used
---along both. 9 x 9 ones by default
---@param threshold? number a divisor at or below it is replaced; 1e-4 by default
---@param thresval? number what replaces it; the threshold by default
function SpatialDivisiveNormalization:__init(nInputPlane, kernel, threshold, thresval)
  parent.__init(self)
  neighbourhood.set(self, nInputPlane, kernel)
  if self.kernel:dim() == 1 then
    self.kernel:mul(math.sqrt(self.nInputPlane))
  end
  self.threshold = check.number("the threshold", threshold or 1e-4)
  self.thresval = check.number("thresval", thresval or self.threshold)
end

grid.keepsScratch(
  SpatialDivisiveNormalization,
  parent,
  "meanestimator",
  "stdestimator",
  "normalizer",
  "divider",
  "coef"
)

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialDivisiveNormalization:updateOutput(input)
  if not self.kernel then
    errors.raise("this was saved as cudnn's layer of the same name, which needs a Cuda device")
  end
  local x = neighbourhood.batch(self, input)
  local work, divisors = grid.scratch(self, "work", x), grid.scratch(self, "divisors", x)
  local squares = neighbourhood.sum(self, "squares", work:cmul(x, x)):cmax(0)
  local deviations = grid.scratch(self, "deviations", x):sqrt(squares)
  deviations:cdiv(neighbourhood.coverage(self, deviations))
  kernels.threshold(divisors, deviations, self.threshold, self.thresval)
  return grid.store(self.output, work:cdiv(x, divisors:expandAs(x)), input:size():totable())
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialDivisiveNormalization:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  local x, divisors = neighbourhood.batch(self, input), grid.kept(self, "divisors")
  grid.checkGradient(gradOutput, input, self.output:size():totable())
  local direct, shares = grid.scratch(self, "direct", x), grid.scratch(self, "shares", x)
  direct:cdiv(grid.wide(self, "gradOutput", gradOutput):viewAs(x), divisors:expandAs(x))
  shares:sum(grid.scratch(self, "work", x):cmul(direct, x), 2):cdiv(self.scratch.squares)
  kernels.threshold_grad(shares, shares, self.scratch.deviations, math.max(self.threshold, 0))
  direct:addcmul(-1, x, neighbourhood.sum(self, "spread", shares, true):expandAs(x))
  return grid.store(self.gradInput, direct, input:size():totable())
end

return SpatialDivisiveNormalization
