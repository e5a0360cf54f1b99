-- `nn.SpatialSubtractiveNormalization` and then `nn.SpatialDivisiveNormalization`.

local nn, torch = require("nn"), require("torch")

---@class nn.SpatialContrastiveNormalization : nn.Module
---@field normalizer nn.Sequential
local SpatialContrastiveNormalization, parent =
  torch.class("nn.SpatialContrastiveNormalization", "nn.Module", nn)

---@param nInputPlane? integer channels; 1 by default
---@param kernel? torch.Tensor the weights of a neighbourhood; 9 x 9 ones by default
---@param threshold? number 1e-4 by default
---@param thresval? number `threshold` by default
function SpatialContrastiveNormalization:__init(nInputPlane, kernel, threshold, thresval)
  parent.__init(self)
  local divisive = nn.SpatialDivisiveNormalization(nInputPlane, kernel, threshold, thresval)
  self.nInputPlane, self.kernel = divisive.nInputPlane, divisive.kernel
  self.threshold, self.thresval = divisive.threshold, divisive.thresval
  self.normalizer =
    nn.Sequential():add(nn.SpatialSubtractiveNormalization(nInputPlane, kernel)):add(divisive)
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialContrastiveNormalization:updateOutput(input)
  self.output = self.normalizer:updateOutput(input)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialContrastiveNormalization:updateGradInput(input, gradOutput)
  self.gradInput = self.gradInput and self.normalizer:updateGradInput(input, gradOutput)
  return self.gradInput
end

---@return self
function SpatialContrastiveNormalization:clearState()
  self.normalizer:clearState()
  return parent.clearState(self)
end

return SpatialContrastiveNormalization
