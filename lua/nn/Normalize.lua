-- Scales a vector, or each row, to a p-norm of 1.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")

local format = string.format

---    output = input / (sum(|input|^p) + eps)^(1 / p)
---@class nn.Normalize : nn.Module
---@field p number
---@field eps number
local Normalize, parent = torch.class("nn.Normalize", "nn.Module", nn)

---@param p number 2 for the Euclidean norm; may be `math.huge`
---@param eps? number 1e-10 by default
function Normalize:__init(p, eps)
  parent.__init(self)
  self.p, self.eps = check.number("p", p), eps or 1e-10
  if p <= 0 or p ~= p then
    errors.raise("expected a positive p, got %s", p)
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function Normalize:updateOutput(input)
  check.tensor("input", input)
  local unit = rows.unit(self, "input", rows.of("input", input), self.p, self.eps)
  return self.output:resizeAs(input):copy(unit)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Normalize:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput
    :resizeAs(input)
    :copy(rows.unitGrad(self, "input", rows.of("input", input), gradOutput, self.p, self.eps))
end

---@return string
function Normalize:__tostring__()
  return format("%s(%g)", torch.type(self), self.p)
end

return Normalize
