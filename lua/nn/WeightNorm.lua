-- Learns the length, g, and the direction, v, of its module's weights for each output separately.

local check = require("nn.check")
local nn, torch = require("nn"), require("torch")
local weightNorm = require("nn.reparametrize")

local ipairs = ipairs
local unpack = table.unpack

---@class nn.WeightNorm : nn.Decorator
---@field outputDim integer of the weight
---@field g torch.Tensor
---@field v torch.Tensor
local WeightNorm, parent = torch.class("nn.WeightNorm", "nn.Decorator", nn)

---@param self nn.WeightNorm
---@param weight torch.Tensor
---@return torch.Tensor view
local function outputsFirst(self, weight)
  return self.outputDim == 1 and weight or weight:transpose(1, self.outputDim)
end

---@param module nn.Module
---@param outputDim? integer 1 by default
function WeightNorm:__init(module, outputDim)
  parent.__init(self, module)
  check.tensor("the module's weight", module.weight)
  self.outputDim, self.bias, self.gradBias =
    check.dimension(module.weight, outputDim or 1), module.bias, module.gradBias
  local weight = outputsFirst(self, module.weight)
  self.g, self.v =
    weight.new(weight:size(1)), weight.new(weight:size(1), weight:nElement() // weight:size(1))
  self.gradG, self.gradV = self.g:clone():zero(), self.v:clone():zero()
  weightNorm.split(self, weight)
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
  weightNorm.join(self, outputsFirst(self, self.modules[1].weight))
  return parent.updateOutput(self, input)
end

---@param input any
---@param gradOutput any
---@param scale? number
function WeightNorm:accGradParameters(input, gradOutput, scale)
  local gradWeight = self.modules[1].gradWeight:zero()
  parent.accGradParameters(self, input, gradOutput, scale)
  weightNorm.accumulate(self, outputsFirst(self, gradWeight))
end

WeightNorm.zeroGradParameters = nn.Module.zeroGradParameters
WeightNorm.updateParameters = nn.Module.updateParameters
WeightNorm.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters

return WeightNorm
