-- Gives slice i of the input to module i, and joins their outputs along a dimension.

local branches = require("nn.internal.branches")
local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local repeats = require("nn.internal.repeats")
local scratch = require("nn.internal.scratch")

---Module i gets `input:select(inputDimension, i)`.
---@class nn.Parallel : nn.Container
---@field inputDimension any
---@field outputDimension any
local Parallel, parent = torch.class("nn.Parallel", "nn.Container", nn)

---@param inputDimension? integer along which the input is sliced. Without the two dimensions it
---only holds modules
---@param outputDimension? integer along which the outputs are joined
function Parallel:__init(inputDimension, outputDimension)
  parent.__init(self)
  self.inputDimension = inputDimension and check.size("inputDimension", inputDimension)
  self.outputDimension = outputDimension and check.size("outputDimension", outputDimension)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Parallel:updateOutput(input)
  repeats.beforeForward(self)
  check.tensor("input", input)
  check.size("inputDimension", self.inputDimension)
  check.size("outputDimension", self.outputDimension)
  local dim, parts = check.dimension(input, self.inputDimension), {}
  if input:size(dim) > #self.modules then
    errors.raise(
      "expected at most %d slices along dimension %d, got %s",
      #self.modules,
      dim,
      errors.describe(input)
    )
  end
  for i = 1, input:size(dim) do
    parts[i] = self.modules[i]:updateOutput(input:select(dim, i))
  end
  scratch.join(self.output, parts, check.dimension(parts[1], self.outputDimension))
  return self.output
end

---@param self nn.Parallel
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return nn.Share
---@return integer count
local function split(self, input, gradOutput)
  check.sameSize("gradOutput", gradOutput, self.output)
  local dim, first = self.outputDimension, 1
  return function(i)
    local window = gradOutput:narrow(dim, first, self.modules[i].output:size(dim))
    first = first + window:size(dim)
    return input:select(self.inputDimension, i), window
  end,
    input:size(self.inputDimension)
end

---@param self nn.Parallel
---@param input torch.Tensor
---@param i integer
---@param part? torch.Tensor
local function collect(self, input, i, part)
  local slice = self.gradInput:resizeAs(input):narrow(self.inputDimension, i, 1)
  if part then
    slice:copy(part)
  else
    slice:zero()
  end
end

branches.install(Parallel, split, collect)
Parallel.__tostring__ = branches.describe

return Parallel
