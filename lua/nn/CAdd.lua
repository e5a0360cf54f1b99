-- Adds a learnt tensor, which repeats along its dimensions of size 1 and over a batch.

local broadcast = require("nn.internal.broadcast")
local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

local sqrt = math.sqrt

---    output = input + bias
---
---The bias starts uniform within `1 / sqrt(its number of elements)` of 0. `nn.CAdd(C, 1, 1)` adds a
---number to each channel of an image.
---@class nn.CAdd : nn.Module
---@field bias torch.Tensor
local CAdd, parent = torch.class("nn.CAdd", "nn.Module", nn)

---@param ... integer|torch.Storage the sizes of the bias
function CAdd:__init(...)
  parent.__init(self)
  local sizes = check.sizes(...)
  self.bias, self.gradBias = torch.Tensor(sizes), torch.zeros(sizes)
  self:reset()
end

---@param deviation? number
function CAdd:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.bias:nElement())
  self.bias:uniform(-bound, bound)
end

---@param input torch.Tensor
---@return torch.Tensor output
function CAdd:updateOutput(input)
  check.tensor("input", input)
  return self.output:add(input, broadcast.expand(self.bias, input))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function CAdd:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:resizeAs(input):copy(gradOutput)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function CAdd:accGradParameters(input, gradOutput, scale)
  if self.gradBias then
    broadcast.accumulate(self, self.gradBias, gradOutput:contiguous():viewAs(input), scale)
  end
end

return CAdd
