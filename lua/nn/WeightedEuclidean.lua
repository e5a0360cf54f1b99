-- `nn.Euclidean` with a learnt scale, `diagCov`, for each feature of each centre. It starts at 1.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.WeightedEuclidean : nn.Euclidean
local WeightedEuclidean, parent = torch.class("nn.WeightedEuclidean", "nn.Euclidean", nn)
require("nn.internal.passFor")(WeightedEuclidean, "nn.Module")

---@param inputSize integer features of an input
---@param outputSize integer how many centres
function WeightedEuclidean:__init(inputSize, outputSize)
  local sizes = check.sizes(inputSize, outputSize)
  self.diagCov, self.gradDiagCov = torch.Tensor(sizes), torch.zeros(sizes)
  parent.__init(self, inputSize, outputSize)
end

---@param deviation? number
function WeightedEuclidean:reset(deviation)
  parent.reset(self, deviation)
  self.diagCov:fill(1)
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function WeightedEuclidean:parameters()
  return { self.weight, self.diagCov }, { self.gradWeight, self.gradDiagCov }
end

WeightedEuclidean.accUpdateGradParameters = parent.sharedAccUpdateGradParameters

return WeightedEuclidean
