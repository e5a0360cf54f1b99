-- Subtracts from each pixel the weighted mean of its neighbourhood in all planes.

local grid = require("nn.internal.grid")
local neighbourhood = require("nn.internal.neighbourhood")
local nn, torch = require("nn"), require("torch")

---The shape, N x C x H x W, stays. 16-bit layers normalise in float.
---@class nn.SpatialSubtractiveNormalization : nn.Module
---@field kernel torch.Tensor sums to 1 / nInputPlane
local SpatialSubtractiveNormalization, parent =
  torch.class("nn.SpatialSubtractiveNormalization", "nn.Module", nn)

---@param nInputPlane? integer channels; 1 by default
---@param kernel? torch.Tensor the weights of a neighbourhood, with odd sides; a vector is used
---along both. 9 x 9 ones by default
function SpatialSubtractiveNormalization:__init(nInputPlane, kernel)
  parent.__init(self)
  neighbourhood.set(self, nInputPlane, kernel)
end

grid.keepsScratch(
  SpatialSubtractiveNormalization,
  parent,
  "meanestimator",
  "subtractor",
  "divider",
  "coef"
)

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialSubtractiveNormalization:updateOutput(input)
  local x = neighbourhood.batch(self, input)
  local means = neighbourhood.sum(self, "means", x)
  means:cdiv(neighbourhood.coverage(self, means))
  local centred = grid.scratch(self, "work", x):add(x, -1, means:expandAs(x))
  return grid.store(self.output, centred, input:size():totable())
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialSubtractiveNormalization:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  local size = grid.measure(self, input, 3)
  grid.checkGradient(gradOutput, input, size)
  local dy = neighbourhood.batch(self, gradOutput)
  local work = grid.scratch(self, "work", dy):cdiv(dy, neighbourhood.coverage(self, dy))
  local spread = neighbourhood.sum(self, "means", work, true)
  return grid.store(self.gradInput, work:add(dy, -1, spread:expandAs(dy)), size)
end

return SpatialSubtractiveNormalization
