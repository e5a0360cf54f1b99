-- Weight normalisation: learns the length and the direction of its module's weights separately.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local weightNorm = require("nn.internal.reparametrize")

local ipairs = ipairs
local unpack = table.unpack

local EPS = 1e-4

---    weight[k] = g[k] * v[k] / sqrt(norm(v[k])^2 + 1e-4)
---
---The constructor replaces the module's weights, as `resetInit` does.
---@class nn.WeightNorm : nn.Decorator
---@field outputDim integer of the weight
---@field g torch.Tensor
---@field v torch.Tensor
---@field weightSize? torch.Storage in files of Torch7
local WeightNorm, parent = torch.class("nn.WeightNorm", "nn.Decorator", nn)

---@param self nn.WeightNorm
---@param weight torch.Tensor
---@return torch.Tensor view
local function outputsFirst(self, weight)
  for dim = self.outputDim, 2, -1 do
    weight = weight:transpose(dim - 1, dim)
  end
  return weight
end

---@param module nn.Module any with a `weight`, such as `nn.Linear` or a convolution
---@param outputDim? integer the dimension of the weight that k runs along; 1 by default
function WeightNorm:__init(module, outputDim)
  parent.__init(self, module)
  check.tensor("the module's weight", module.weight)
  self.outputDim, self.bias, self.gradBias =
    check.dimension(module.weight, outputDim or 1), module.bias, module.gradBias
  local weight = outputsFirst(self, module.weight)
  self.g, self.v =
    weight.new(weight:size(1)), weight.new(weight:size(1), weight:nElement() // weight:size(1))
  self.gradG, self.gradV = self.g:clone():zero(), self.v:clone():zero()
  self:resetInit()
end

---Initialises the weights, normal with a variance of `2 / inputs`, and clears the bias.
function WeightNorm:resetInit()
  weightNorm.split(self, self.v:normal(0, math.sqrt(2 / self.v:size(2))))
  if self.modules[1].bias then
    self.modules[1].bias:zero()
  end
end

---Torch7 saved the module without its weight, which g and v determine.
---@param file torch.File
---@nodoc
function WeightNorm:read(file)
  parent.read(self, file)
  local module = self.modules[1]
  if not module.weight then
    module.weight, module.gradWeight =
      self.v.new(self.weightSize), self.v.new(self.weightSize):zero()
    self.gradV:resizeAs(self.v)
    weightNorm.join(self, outputsFirst(self, module.weight), EPS)
  end
end

---@param deviation? number
function WeightNorm:reset(deviation)
  parent.reset(self, deviation)
  weightNorm.split(self, outputsFirst(self, self.modules[1].weight))
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function WeightNorm:parameters()
  local module = self.modules[1]
  return { self.v, self.g, module.bias }, { self.gradV, self.gradG, module.bias and module.gradBias }
end

---@param other nn.WeightNorm
---@param ... string "weight" and "gradWeight" stand for g and v and their gradients
---@return self
function WeightNorm:share(other, ...)
  for _, name in ipairs({ ... }) do
    local own = ({ weight = { "g", "v" }, gradWeight = { "gradG", "gradV" } })[name]
    nn.Module.share(self, other, unpack(own or { name }))
  end
  return self
end

---@param input any
---@return any output
function WeightNorm:updateOutput(input)
  weightNorm.join(self, outputsFirst(self, self.modules[1].weight), EPS)
  return parent.updateOutput(self, input)
end

---@param input any
---@param gradOutput any
---@param scale? number
function WeightNorm:accGradParameters(input, gradOutput, scale)
  local gradWeight = self.modules[1].gradWeight:zero()
  parent.accGradParameters(self, input, gradOutput, scale)
  weightNorm.accumulate(self, outputsFirst(self, gradWeight), EPS)
end

WeightNorm.zeroGradParameters = nn.Module.zeroGradParameters
WeightNorm.updateParameters = nn.Module.updateParameters
WeightNorm.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters

return WeightNorm
