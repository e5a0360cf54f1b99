-- The p-norm of the difference of two vectors, or of each pair of rows.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

---The input is `{a, b}`, both N x D, and the output has N elements.
---@class nn.PairwiseDistance : nn.Module
---@field norm number
local PairwiseDistance, parent = torch.class("nn.PairwiseDistance", "nn.Module", nn)

---@param p? number 2 by default
function PairwiseDistance:__init(p)
  parent.__init(self)
  self.norm, self.gradInput = check.number("p", p or 2), {}
end

---@param self nn.PairwiseDistance
---@param input any
---@return torch.Tensor
local function difference(self, input)
  local a, b = rows.pair(input)
  return scratch.like(self, "difference", a):csub(a, b)
end

---@param input any
---@return torch.Tensor output
function PairwiseDistance:updateOutput(input)
  local apart = difference(self, input)
  return self.output:norm(apart, self.norm, 2):resize(apart:size(1))
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function PairwiseDistance:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput, apart = scratch.list(self.gradInput, input), difference(self, input)
  kernels.p_norm_grad(
    gradInput[1],
    rows.spread(gradOutput, apart),
    apart,
    rows.spread(self.output, apart),
    self.norm
  )
  gradInput[2]:neg(gradInput[1]:resizeAs(input[1]))
  return gradInput
end

return PairwiseDistance
