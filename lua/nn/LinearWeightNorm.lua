-- `nn.Linear` with weight normalisation: it learns the length and the direction of each row of
-- weights separately.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local weightNorm = require("nn.internal.reparametrize")

local EPS = 1e-24

---    weight[k] = g[k] * v[k] / norm(v[k])
---@class nn.LinearWeightNorm : nn.Linear
---@field g torch.Tensor outputSize x 1
---@field v torch.Tensor outputSize x inputSize
local LinearWeightNorm, parent = torch.class("nn.LinearWeightNorm", "nn.Linear", nn)

---@param inputSize integer features of an input
---@param outputSize integer features of an output
---@param bias? boolean true by default
function LinearWeightNorm:__init(inputSize, outputSize, bias)
  local sizes = check.sizes(outputSize, inputSize)
  self.g, self.gradG = torch.Tensor(outputSize, 1), torch.zeros(outputSize, 1)
  self.v, self.gradV = torch.Tensor(sizes), torch.zeros(sizes)
  parent.__init(self, inputSize, outputSize, bias)
end

---@param deviation? number
---@return self
function LinearWeightNorm:reset(deviation)
  parent.reset(self, deviation)
  weightNorm.split(self, self.weight)
  return self
end

---@param source nn.Linear
---@param class any
---@return any layer of that class with the same weight and bias
local function convert(source, class)
  local layer = class(source.weight:size(2), source.weight:size(1), source.bias ~= nil):type(
    source.weight:type()
  )
  layer.weight:copy(source.weight)
  if source.bias then
    layer.bias:copy(source.bias)
  end
  return layer
end

---Makes one that computes the same as an `nn.Linear`.
---@param linear nn.Linear
---@return nn.LinearWeightNorm
function LinearWeightNorm.fromLinear(linear)
  local layer = convert(linear, nn.LinearWeightNorm)
  weightNorm.split(layer, layer.weight)
  return layer
end

---Makes an `nn.Linear` that computes the same.
---@return nn.Linear
function LinearWeightNorm:toLinear()
  weightNorm.join(self, self.weight, EPS)
  return convert(self, nn.Linear)
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function LinearWeightNorm:parameters()
  return { self.v, self.g, self.bias }, { self.gradV, self.gradG, self.bias and self.gradBias }
end

---Torch7's layer has no gradWeight.
---@param file torch.File
---@nodoc
function LinearWeightNorm:read(file)
  parent.read(self, file)
  self.gradWeight = self.gradWeight or self.v:clone():zero()
end

LinearWeightNorm.share = nn.WeightNorm.share

---@param input any
---@return any output
function LinearWeightNorm:updateOutput(input)
  weightNorm.join(self, self.weight, EPS)
  return parent.updateOutput(self, input)
end

---@param input any
---@param gradOutput any
---@param scale? number
function LinearWeightNorm:accGradParameters(input, gradOutput, scale)
  self.gradWeight:zero()
  parent.accGradParameters(self, input, gradOutput, scale)
  weightNorm.accumulate(self, self.gradWeight, EPS)
end

LinearWeightNorm.accUpdateGradParameters = parent.sharedAccUpdateGradParameters

return LinearWeightNorm
