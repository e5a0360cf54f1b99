-- A bilinear form of two inputs.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local sqrt, format = math.sqrt, string.format

---    output[n][k] = x[n]' * weight[k] * y[n] + bias[k]
---
---The input is `{x, y}`, N x `firstSize` and N x `secondSize`, and the output is N x `outputSize`.
---Parameters start uniform within `1 / sqrt(firstSize)` of 0.
---@class nn.Bilinear : nn.Module
---@field weight torch.Tensor outputs x first inputs x second inputs
---@field bias? torch.Tensor
local Bilinear, parent = torch.class("nn.Bilinear", "nn.Module", nn)

---@param firstSize integer features of x
---@param secondSize integer features of y
---@param outputSize integer features of an output
---@param bias? boolean true by default
function Bilinear:__init(firstSize, secondSize, outputSize, bias)
  parent.__init(self)
  local sizes = check.sizes(outputSize, firstSize, secondSize)
  self.weight, self.gradWeight = torch.Tensor(sizes), torch.zeros(sizes)
  self.gradInput = { torch.Tensor(), torch.Tensor() }
  if bias ~= false then
    self.bias, self.gradBias = torch.Tensor(outputSize), torch.zeros(outputSize)
  end
  self:reset()
end

---@param deviation? number
---@return self
function Bilinear:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.weight:size(2))
  self.weight:uniform(-bound, bound)
  if self.bias then
    self.bias:uniform(-bound, bound)
  end
  return self
end

---The layer is linear in the outer product of each pair of rows.
---@param self nn.Bilinear
---@param input any
---@return torch.Tensor products a flat one in each row
---@return torch.Tensor columns of x
---@return torch.Tensor columns of y
local function outer(self, input)
  check.pair("input", input)
  local x =
    utils.addSingletonDimension(rows.of("the first input", input[1], self.weight:size(2)), 3)
  local y =
    utils.addSingletonDimension(rows.of("the second input", input[2], self.weight:size(3)), 3)
  return scratch.like(self, "outer", x):bmm(x, y:transpose(2, 3)):view(x:size(1), -1), x, y
end

---@param weight torch.Tensor
---@return torch.Tensor matrix
local function flat(weight)
  return weight:view(weight:size(1), -1)
end

---@param input any
---@return torch.Tensor output
function Bilinear:updateOutput(input)
  kernels.linear(self.output, outer(self, input), flat(self.weight), self.bias)
  return self.output
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function Bilinear:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local products, x, y = outer(self, input)
  local gradInput, slopes = scratch.list(self.gradInput, input), scratch.like(self, "slopes", x)
  kernels.linear_grad_input(slopes, products, gradOutput, flat(self.weight))
  slopes = slopes:view(x:size(1), x:size(2), y:size(2))
  gradInput[1]:bmm(slopes, y):resizeAs(input[1])
  gradInput[2]:bmm(slopes:transpose(2, 3), x):resizeAs(input[2])
  return gradInput
end

---@param input any
---@param gradOutput torch.Tensor
---@param scale? number
function Bilinear:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    kernels.linear_grad_weight(
      flat(self.gradWeight),
      outer(self, input),
      gradOutput,
      self.bias and self.gradBias,
      scale or 1
    )
  end
end

---@return string
function Bilinear:__tostring__()
  local weight, note = self.weight, self.bias and "" or " without bias"
  return format(
    "%s(%dx%d -> %d)%s",
    torch.type(self),
    weight:size(2),
    weight:size(3),
    weight:size(1),
    note
  )
end

return Bilinear
