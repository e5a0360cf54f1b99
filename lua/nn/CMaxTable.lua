-- The element-wise maximum of a table of tensors. Of equal ones, the first gets the gradient.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local ipairs = ipairs

---@class nn.CMaxTable : nn.Module
local CMaxTable, parent = torch.class("nn.CMaxTable", "nn.Module", nn)

CMaxTable.choose = "cmax"

function CMaxTable:__init()
  parent.__init(self)
  self.gradInput = {}
end

---@param self nn.CMaxTable
---@param result torch.Tensor
---@param input any
---@return torch.Tensor result
local function extreme(self, result, input)
  check.list("input", input)
  check.tensor("the first input", input[1])
  result:resizeAs(input[1]):copy(input[1])
  for i = 2, #input do
    result[self.choose](result, input[i])
  end
  return result
end

---@param input any
---@return torch.Tensor output
function CMaxTable:updateOutput(input)
  return (extreme(self, self.output, input))
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function CMaxTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local best = extreme(self, scratch.like(self, "best", gradOutput), input)
  local unclaimed =
    scratch.like(self, "unclaimed", gradOutput):resizeAs(gradOutput):copy(gradOutput)
  for i, part in ipairs(scratch.list(self.gradInput, input)) do
    unclaimed:csub(part:eq(input[i], best):cmul(unclaimed))
  end
  return self.gradInput
end

return CMaxTable
