-- The dot product of two vectors, or of each pair of rows.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

---The input is `{a, b}`, both N x D, and the output has N elements.
---@class nn.DotProduct : nn.Module
local DotProduct, parent = torch.class("nn.DotProduct", "nn.Module", nn)

function DotProduct:__init()
  parent.__init(self)
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param input any
---@return torch.Tensor output
function DotProduct:updateOutput(input)
  local a, b = rows.pair(input)
  return self.output:sum(scratch.like(self, "product", a):cmul(a, b), 2):resize(a:size(1))
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function DotProduct:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput, spread =
    scratch.list(self.gradInput, input), rows.spread(gradOutput, (rows.pair(input)))
  gradInput[1]:cmul(input[2], spread)
  gradInput[2]:cmul(input[1], spread)
  return gradInput
end

return DotProduct
