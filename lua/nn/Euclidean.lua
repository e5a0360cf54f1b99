-- The distances from a vector, or from each row, to learnt centres.

local broadcast = require("nn.internal.broadcast")
local check = require("nn.internal.check")
local core = require("gtrun.core")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")
local stock = require("gtrun.base.stock")
local utils = require("nn.utils")

local sqrt = math.sqrt

---    output[n][k] = norm(input[n] - weight[{ {}, k }])
---
---N x `inputSize` becomes N x `outputSize`. The weight starts uniform within `1 / sqrt(inputSize)`
---of 0.
---@class nn.Euclidean : nn.Module
---@field weight torch.Tensor a centre in each column
---@field diagCov? torch.Tensor see nn.WeightedEuclidean
local Euclidean, parent = torch.class("nn.Euclidean", "nn.Module", nn)

---@param inputSize integer features of an input
---@param outputSize integer how many centres
function Euclidean:__init(inputSize, outputSize)
  parent.__init(self)
  local sizes = check.sizes(inputSize, outputSize)
  self.weight, self.gradWeight = torch.Tensor(sizes), torch.zeros(sizes)
  self:reset()
end

---@param deviation? number
function Euclidean:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.weight:size(1))
  self.weight:uniform(-bound, bound)
end

---@param self nn.Euclidean
---@param input torch.Tensor
---@return torch.Tensor offsets samples x inputs x centres
---@return torch.Tensor scaled by diagCov
local function offsets(self, input)
  local x = utils.addSingletonDimension(rows.of("input", input, self.weight:size(1)), 3)
  x = x:expand(x:size(1), x:size(2), self.weight:size(2))
  local plain = scratch.like(self, "offsets", x):csub(x, broadcast.expand(self.weight, x))
  return plain,
    self.diagCov and scratch.like(self, "scaled", x):cmul(plain, broadcast.expand(self.diagCov, x))
      or plain
end

---@param self nn.Euclidean
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor gradient of the scaled offsets
---@return torch.Tensor offsets
local function slopes(self, input, gradOutput)
  local plain, scaled = offsets(self, input)
  local ratio = scratch.like(self, "ratio", plain)
  kernels.guarded_quotient(ratio, gradOutput, self.output, 1)
  return scaled:cmul(ratio:view(plain:size(1), 1, -1):expandAs(plain)), plain
end

---@param self nn.Euclidean
---@param gradient torch.Tensor
---@return torch.Tensor gradient of the offsets
local function unscale(self, gradient)
  return self.diagCov and gradient:cmul(broadcast.expand(self.diagCov, gradient)) or gradient
end

---@param input torch.Tensor
---@return torch.Tensor output
function Euclidean:updateOutput(input)
  check.tensor("input", input)
  local plain, scaled = offsets(self, input)
  local output = self.output:norm(scaled, 2, 2):resize(scaled:size(1), scaled:size(3))
  core.spend(plain)
  core.spend(scaled)
  return (rows.shape(output, input))
end

---@param self nn.Euclidean
---@param gradInput? torch.Tensor
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number nil leaves the parameters' gradients alone
---@return torch.Tensor? gradInput
local function retrace(self, gradInput, input, gradOutput, scale)
  check.tensor("gradOutput", gradOutput)
  local gradient, plain = slopes(self, input, gradOutput)
  if scale and self.gradDiagCov then
    broadcast.accumulate(self, self.gradDiagCov, plain:cmul(gradient), scale)
  end
  gradient = unscale(self, gradient)
  if scale and self.gradWeight then
    broadcast.accumulate(self, self.gradWeight, gradient, -scale)
  end
  if gradInput then
    gradInput:sum(gradient, 3):resizeAs(input)
  end
  core.spend(plain)
  core.spend(gradient)
  return gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Euclidean:updateGradInput(input, gradOutput)
  return self.gradInput and retrace(self, self.gradInput, input, gradOutput)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function Euclidean:accGradParameters(input, gradOutput, scale)
  retrace(self, nil, input, gradOutput, scale or 1)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor? gradInput
function Euclidean:backward(input, gradOutput, scale)
  if not stock.runs(self, "updateGradInput", "accGradParameters") then
    return parent.backward(self, input, gradOutput, scale)
  end
  return retrace(self, self.gradInput, input, gradOutput, scale or 1)
end

return Euclidean
