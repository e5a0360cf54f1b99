-- `nn.Linear` for any number of dimensions: ... x `inputSize` becomes ... x `outputSize`.

local check = require("nn.internal.check")
local drawing = require("gt.nn.drawing")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")

---@class gt.nn.Linear : nn.Linear
local Linear, parent = torch.class("gt.nn.Linear", "nn.Linear", layers)

Linear.optionalGradients = true -- so freezing may drop either one

---@param deviation? number
---@return self
function Linear:reset(deviation)
  if not drawing.skips(self) then
    parent.reset(self, deviation)
  end
  return self
end

---@param input torch.Tensor
---@return torch.Tensor output
function Linear:updateOutput(input)
  check.tensor("input", input)
  kernels.dense(self.output, input, self.weight, self.bias)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Linear:updateGradInput(input, gradOutput)
  if self.gradInput then
    check.tensor("gradOutput", gradOutput)
    kernels.dense_grad_input(self.gradInput, input, gradOutput, self.weight)
  end
  return self.gradInput
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function Linear:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    check.tensor("gradOutput", gradOutput)
    local gradBias = self.bias and self.gradBias
    kernels.dense_grad_weight(self.gradWeight, input, gradOutput, gradBias, scale or 1)
  elseif self.gradBias then
    local rows = gradOutput:contiguous():view(-1, self.gradBias:size(1))
    self.gradBias:add(
      scale or 1,
      require("nn.internal.scratch").like(self, "sums", rows):sum(rows, 1)
    )
  end
end

return Linear
