-- A fully connected layer whose samples list only the features that are not 0.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local ipairs, sqrt = ipairs, math.sqrt

---A sample is an n x 2 tensor, with a feature's index and its value in each row. A batch is a table
---of samples, or one N x n x 2 tensor. The output is `nn.Linear`'s for the dense input.
---
---```lua
---local layer = nn.SparseLinear(10000, 2)
---assert(layer:forward(torch.Tensor({ { 1, 0.5 }, { 9000, -1 } })):size(1) == 2)
---```
---@class nn.SparseLinear : nn.Module
---@field weight torch.Tensor outputSize x inputSize
---@field bias torch.Tensor outputSize
---@field weightDecay number each `backward` adds this times the weight to its gradient; 0 at first
local SparseLinear, parent = torch.class("nn.SparseLinear", "nn.Module", nn)

---@param inputSize integer the largest index of a feature
---@param outputSize integer features of an output
---@param doGradInput? boolean true makes `backward` give a sample that lists every feature for each
---one in the input: in a table, or in one tensor if the batch was one
function SparseLinear:__init(inputSize, outputSize, doGradInput)
  parent.__init(self)
  inputSize, outputSize = check.size("inputSize", inputSize), check.size("outputSize", outputSize)
  self.weight, self.gradWeight =
    torch.Tensor(outputSize, inputSize), torch.zeros(outputSize, inputSize)
  self.bias, self.gradBias = torch.Tensor(outputSize), torch.zeros(outputSize)
  self.weightDecay, self.doGradInput, self.gradInput = 0, doGradInput or false, {}
  self:reset()
end

---@param deviation? number
---@return self
function SparseLinear:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.weight:size(2))
  self.weight:uniform(-bound, bound)
  self.bias:uniform(-bound, bound):mul(1e-6)
  return self
end

---@param input any
---@return torch.Tensor[] samples
---@return boolean isBatch
local function samplesOf(input)
  if torch.type(input) == "table" then
    return input, true
  end
  check.tensor("input", input)
  if input:dim() ~= 3 then
    return { input }, false
  end
  local samples = {}
  for i = 1, input:size(1) do
    samples[i] = input[i]
  end
  return samples, true
end

---Lists the entries of all samples, but for those whose value is 0: padding may have any index.
---@param self nn.SparseLinear
---@param samples torch.Tensor[]
---@return torch.Tensor? values 1 x entries; nil if there are none
---@return torch.Tensor? features
---@return torch.Tensor? owners the sample of each
local function entriesOf(self, samples)
  local parts, owners = {}, {}
  for i, sample in ipairs(samples) do
    check.tensor("a sample", sample)
    if sample:nElement() > 0 then
      if sample:dim() ~= 2 or sample:size(2) ~= 2 then
        errors.raise("expected n x 2 indices and values, got %s", errors.describe(sample))
      end
      precision.checkIds("input", sample, self.weight:size(2))
      parts[#parts + 1], owners[#owners + 1] = sample, torch.LongTensor(sample:size(1)):fill(i)
    end
  end
  if #parts == 0 then
    return nil
  end
  local all = torch.cat(parts, 1)
  local kept = all:select(2, 2):ne(0):byte():nonzero()
  if kept:nElement() == 0 then
    return nil
  end
  all = all:index(1, kept:view(-1))
  local features, count = all:select(2, 1):long(), self.weight:size(2)
  if features:min() < 1 or features:max() > count then
    local bad = features:min() < 1 and features:min() or features:max()
    errors.raise("expected indices from 1 to %d, got %d", count, bad)
  end
  return all:narrow(2, 2, 1):t(), features, torch.cat(owners, 1):index(1, kept:view(-1))
end

---@param input torch.Tensor|torch.Tensor[]
---@return torch.Tensor output
function SparseLinear:updateOutput(input)
  local samples, isBatch = samplesOf(input)
  local values, features, owners = entriesOf(self, samples)
  local rows, width = math.max(#samples, 1), self.weight:size(1)
  local output = self.output:resize(rows, width):copy(self.bias:view(1, -1):expand(rows, width))
  if values then
    local columns = self.weight:index(2, features)
    output:indexAdd(1, owners, columns:cmul(values:expandAs(columns)):t())
  end
  return isBatch and #samples > 0 and output or output:resize(width)
end

---@param self nn.SparseLinear
---@param samples torch.Tensor[]
---@param gradOutput torch.Tensor
---@return torch.Tensor rows one for each sample
local function rowsOf(self, samples, gradOutput)
  check.tensor("gradOutput", gradOutput)
  local rows, width = math.max(#samples, 1), self.weight:size(1)
  if gradOutput:nElement() ~= rows * width then
    errors.raise("expected a %dx%d gradOutput, got %s", rows, width, errors.describe(gradOutput))
  end
  return gradOutput:contiguous():view(rows, width)
end

---@param input torch.Tensor|torch.Tensor[]
---@param gradOutput torch.Tensor
---@return torch.Tensor|torch.Tensor[] gradInput
function SparseLinear:updateGradInput(input, gradOutput)
  local samples, isBatch = samplesOf(input)
  local isTensor = isBatch and torch.isTensor(input)
  if not self.doGradInput then
    self.gradInput = isTensor and input:clone():zero() or {}
    return self.gradInput
  end
  local dense = rowsOf(self, samples, gradOutput) * self.weight
  local listed, count = dense.new(dense:size(1), dense:size(2), 2), dense:size(2)
  listed:select(3, 1):copy(dense.new():range(1, count):view(1, count):expandAs(dense))
  listed:select(3, 2):copy(dense)
  self.gradInput = isTensor and listed or samplesOf(listed)
  return self.gradInput
end

---@param input torch.Tensor|torch.Tensor[]
---@param gradOutput torch.Tensor
---@param scale? number
function SparseLinear:accGradParameters(input, gradOutput, scale)
  local samples = samplesOf(input)
  local rows = rowsOf(self, samples, gradOutput)
  local values, features, owners = entriesOf(self, samples)
  if self.gradWeight and values and features then
    local columns = rows:index(1, owners):t()
    self.gradWeight:indexAdd(2, features, columns:cmul(values:expandAs(columns)):mul(scale or 1))
  end
  if self.gradWeight and (self.weightDecay or 0) ~= 0 then
    self.gradWeight:add(self.weightDecay, self.weight)
  end
  if self.gradBias then
    self.gradBias:add(scale or 1, rows:sum(1):view(-1))
  end
end

return SparseLinear
