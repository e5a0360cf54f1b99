-- The cosines of the angles from a vector, or from each row, to learnt centres.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

local sqrt = math.sqrt

---    output[n][k] = dot(input[n], weight[k]) / (norm(input[n]) * norm(weight[k]))
---
---N x `inputSize` becomes N x `outputSize`. The weight starts uniform within `1 / sqrt(outputSize)`
---of 0.
---@class nn.Cosine : nn.Module
---@field weight torch.Tensor a centre in each row
local Cosine, parent = torch.class("nn.Cosine", "nn.Module", nn)

local EPS = 1e-24

---@param inputSize integer features of an input
---@param outputSize integer how many centres
function Cosine:__init(inputSize, outputSize)
  parent.__init(self)
  local sizes = check.sizes(outputSize, inputSize)
  self.weight, self.gradWeight = torch.Tensor(sizes), torch.zeros(sizes)
  self:reset()
end

---@param deviation? number
function Cosine:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.weight:size(1))
  self.weight:uniform(-bound, bound)
end

---@param self nn.Cosine
---@param input torch.Tensor
---@return torch.Tensor samples
---@return torch.Tensor centres
local function units(self, input)
  local samples = rows.unit(self, "input", rows.of("input", input, self.weight:size(2)), 2, EPS)
  return samples, (rows.unit(self, "weight", self.weight, 2, EPS))
end

---@param input torch.Tensor
---@return torch.Tensor output
function Cosine:updateOutput(input)
  check.tensor("input", input)
  local samples, centres = units(self, input)
  local cosines = scratch.product(scratch.like(self, "cosines", samples), samples, centres:t())
  return (rows.shape(self.output:resizeAs(cosines):copy(cosines), input))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Cosine:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local _, centres = units(self, input)
  local slopes = scratch.widen(self, "slopes", rows.of("gradOutput", gradOutput))
  local gradUnit = scratch.product(scratch.like(self, "gradSamples", slopes), slopes, centres)
  return self.gradInput
    :resizeAs(input)
    :copy(rows.unitGrad(self, "input", rows.of("input", input), gradUnit, 2, EPS))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function Cosine:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    local slopes = scratch.widen(self, "slopes", rows.of("gradOutput", gradOutput))
    local gradUnit =
      scratch.product(scratch.like(self, "gradCentres", slopes), slopes:t(), (units(self, input)))
    self.gradWeight:add(
      scale or 1,
      rows.unitGrad(self, "weight", self.weight, gradUnit, 2, EPS):typeAs(self.gradWeight)
    )
  end
end

return Cosine
