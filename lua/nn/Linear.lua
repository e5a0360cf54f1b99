-- A fully connected layer.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

local format, sqrt = string.format, math.sqrt

---    output = input * weight' + bias
---
---The input is N x `inputSize` and the output N x `outputSize`; or both are vectors. Weight and
---bias start uniform within `1 / sqrt(inputSize)` of 0. For more dimensions, use `gt.nn.Linear`.
---
---```lua
---local output = nn.Linear(784, 10):forward(torch.randn(32, 784))
---assert(output:size(1) == 32 and output:size(2) == 10)
---```
---@class nn.Linear : nn.Module
---@field weight torch.Tensor outputSize x inputSize
---@field bias? torch.Tensor outputSize
local Linear, parent = torch.class("nn.Linear", "nn.Module", nn)

Linear.ignoresOutput = true -- in backward

---@param inputSize integer features of an input
---@param outputSize integer features of an output
---@param bias? boolean false leaves the bias out; true by default
function Linear:__init(inputSize, outputSize, bias)
  parent.__init(self)
  inputSize, outputSize = check.size("inputSize", inputSize), check.size("outputSize", outputSize)
  self.weight = torch.Tensor(outputSize, inputSize)
  self.gradWeight = torch.zeros(outputSize, inputSize)
  if bias ~= false then
    self.bias, self.gradBias = torch.Tensor(outputSize), torch.zeros(outputSize)
  end
  self:reset()
end

---Removes the bias, and returns the layer.
---@return self
function Linear:noBias()
  self.bias, self.gradBias = nil, nil
  return self
end

---@param deviation? number
---@return self
function Linear:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.weight:size(2))
  self.weight:uniform(-bound, bound)
  if self.bias then
    self.bias:uniform(-bound, bound)
  end
  return self
end

---@param input torch.Tensor
---@return torch.Tensor output
function Linear:updateOutput(input)
  check.tensor("input", input)
  kernels.linear(self.output, input, self.weight, self.bias)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Linear:updateGradInput(input, gradOutput)
  if self.gradInput then
    kernels.linear_grad_input(self.gradInput, input, gradOutput, self.weight)
  end
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function Linear:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    local gradBias = self.bias and self.gradBias
    kernels.linear_grad_weight(self.gradWeight, input, gradOutput, gradBias, scale or 1)
  end
end

---For subclasses that add the bias themselves: makes addBuffer a 1 for each row of the input.
---@param input torch.Tensor
---@nodoc
function Linear:updateAddBuffer(input)
  self.addBuffer = (self.addBuffer or input.new()):resize(input:size(1)):fill(1)
end

---@return self
function Linear:clearState()
  self.addBuffer = nil
  return parent.clearState(self)
end

---@return string
function Linear:__tostring__()
  local weight, note = self.weight, self.bias and "" or " without bias"
  return format("%s(%d -> %d)%s", torch.type(self), weight:size(2), weight:size(1), note)
end

return Linear
