-- Folds the leading dimensions of its input into one for its module, and unfolds the result.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local liveness = require("nn.internal.liveness")
local stock = require("gtrun.base.stock")
local nn, torch = require("nn"), require("torch")

local remove, unpack, move = table.remove, table.unpack, table.move

---It lets a layer for matrices run on more dimensions: `nn.Bottle(nn.Linear(8, 4))` turns N x T x 8
---into N x T x 4.
---@class nn.Bottle : nn.Decorator
---@field nInputDim integer
---@field nOutputDim integer
local Bottle, parent = torch.class("nn.Bottle", "nn.Decorator", nn)

---@param module nn.Module
---@param nInputDim? integer that the module takes; 2 by default
---@param nOutputDim? integer that it gives; nInputDim by default
function Bottle:__init(module, nInputDim, nOutputDim)
  parent.__init(self, module)
  self.nInputDim = check.size("nInputDim", nInputDim or 2)
  self.nOutputDim = check.size("nOutputDim", nOutputDim or self.nInputDim)
end

---@param tensor torch.Tensor
---@param dims integer
---@return torch.Tensor
local function fold(tensor, dims)
  local sizes = tensor:size():totable()
  while #sizes > dims do
    sizes[1] = remove(sizes, 2) * sizes[1]
  end
  return #sizes < tensor:dim() and tensor:contiguous():view(torch.LongStorage(sizes)) or tensor
end

---@param self nn.Bottle
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor input
---@return torch.Tensor gradOutput
local function folded(self, input, gradOutput)
  if input:dim() <= self.nInputDim then
    return input, gradOutput
  end
  return fold(input, self.nInputDim), fold(gradOutput, self.nOutputDim)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Bottle:updateOutput(input)
  check.tensor("input", input)
  local output = self.modules[1]:updateOutput(fold(input, self.nInputDim))
  if input:dim() > self.nInputDim then
    if not (torch.isTensor(output) and output:dim() == self.nOutputDim) then
      errors.raise(
        "expected a %d-D output of the module, got %s",
        self.nOutputDim,
        errors.describe(output)
      )
    end
    local sizes = { unpack(input:size():totable(), 1, input:dim() - self.nInputDim + 1) }
    move(output:size():totable(), 2, output:dim(), #sizes + 1, sizes)
    output = output:contiguous():view(torch.LongStorage(sizes))
  end
  self.output = output
  return output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Bottle:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput = self.modules[1]:updateGradInput(folded(self, input, gradOutput))
  self.gradInput = gradInput and gradInput:contiguous():viewAs(input)
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor? gradInput
function Bottle:backward(input, gradOutput, scale)
  if not (self.gradInput and stock.runs(self, "updateGradInput", "accGradParameters")) then
    return parent.backward(self, input, gradOutput, scale)
  end
  check.tensor("gradOutput", gradOutput)
  local _ <close> = liveness.enter(self, gradOutput)
  local rows, gradRows = folded(self, input, gradOutput)
  local gradInput = liveness.chain(self.modules, 1, 1, rows, gradRows, scale or 1)
  self.gradInput = gradInput and gradInput:contiguous():viewAs(input)
  return self.gradInput
end

Bottle.callsChildrenOnce = Bottle.backward

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function Bottle:accGradParameters(input, gradOutput, scale)
  input, gradOutput = folded(self, input, gradOutput)
  parent.accGradParameters(self, input, gradOutput, scale)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param rate number
function Bottle:accUpdateGradParameters(input, gradOutput, rate)
  input, gradOutput = folded(self, input, gradOutput)
  parent.accUpdateGradParameters(self, input, gradOutput, rate)
end

return Bottle
