-- A fully connected layer on a batch, which can compute just some of its outputs.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---N x `inputSize` becomes N x the number of chosen outputs, at first all `outputSize`. The weights
---start standard normal, and the bias at 0.
---@class nn.PartialLinear : nn.Module
---@field network nn.Sequential looks the rows of the weight up, and multiplies by them
---@field bias? torch.Tensor
---@field partition torch.Tensor the outputs to compute
local PartialLinear, parent = torch.class("nn.PartialLinear", "nn.Module", nn)

---@param inputSize integer features of an input
---@param outputSize integer features of an output
---@param bias? boolean true by default
function PartialLinear:__init(inputSize, outputSize, bias)
  parent.__init(self)
  self.inputsize, self.outputsize =
    check.size("inputSize", inputSize), check.size("outputSize", outputSize)
  local operands = nn.ParallelTable():add(nn.Identity()):add(nn.LookupTable(outputSize, inputSize))
  self.network = nn.Sequential():add(operands):add(nn.MM(false, true))
  if bias ~= false then
    self.bias, self.gradBias = torch.zeros(1, outputSize), torch.zeros(1, outputSize)
  end
  self:resetPartition()
end

---Chooses the outputs to compute, by their indices.
---@param indices torch.Tensor
function PartialLinear:setPartition(indices)
  check.tensor("the indices", indices)
  precision.checkIds("indices", indices, self.outputsize)
  self.partition = indices:long():clone()
end

---Computes all outputs again.
function PartialLinear:resetPartition()
  self:setPartition(torch.LongTensor():range(1, self.outputsize))
end

---@param self nn.PartialLinear
---@param input torch.Tensor
---@return torch.Tensor indices beside the input
local function chosen(self, input)
  return scratch.longs(self, "indices", input):resizeAs(self.partition):copy(self.partition)
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function PartialLinear:parameters()
  local parameters, gradients = self.network:parameters()
  return { parameters[1], self.bias }, { gradients[1], self.gradBias }
end

---@param input torch.Tensor
---@return torch.Tensor output
function PartialLinear:updateOutput(input)
  check.tensor("input", input)
  local indices = chosen(self, input)
  self.output = self.network:updateOutput({ input, indices })
  if self.bias then
    self.output:add(
      scratch.like(self, "bias", input):index(self.bias, 2, indices):expandAs(self.output)
    )
  end
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function PartialLinear:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  self.gradInput = self.network:updateGradInput({ input, chosen(self, input) }, gradOutput)[1]
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function PartialLinear:accGradParameters(input, gradOutput, scale)
  local indices = chosen(self, input)
  local slopes = scratch.product(scratch.like(self, "slopes", input), gradOutput:t(), input)
  self.network.modules[1].modules[2]:accGradParameters(indices, slopes, scale or 1)
  if self.bias then
    self.gradBias:indexAdd(
      2,
      indices,
      scratch.like(self, "bias", input):sum(gradOutput, 1):mul(scale or 1)
    )
  end
end

PartialLinear.accUpdateGradParameters = parent.sharedAccUpdateGradParameters

---@return self
function PartialLinear:clearState()
  self.network:clearState()
  return parent.clearState(self)
end

return PartialLinear
