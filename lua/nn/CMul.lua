-- Multiplies by a learnt tensor, which repeats along its dimensions of size 1 and over a batch.

local broadcast = require("nn.internal.broadcast")
local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local sqrt = math.sqrt

---    output = input * weight
---
---The weight starts uniform within `1 / sqrt(its number of elements)` of 0. `nn.CMul(C, 1, 1)`
---scales each channel of an image.
---@class nn.CMul : nn.Module
---@field weight torch.Tensor
local CMul, parent = torch.class("nn.CMul", "nn.Module", nn)

---@param ... integer|torch.Storage the sizes of the weight
function CMul:__init(...)
  parent.__init(self)
  local sizes = check.sizes(...)
  self.weight, self.gradWeight = torch.Tensor(sizes), torch.zeros(sizes)
  self:reset()
end

---@param deviation? number
function CMul:reset(deviation)
  local bound = deviation and deviation * sqrt(3) or 1 / sqrt(self.weight:nElement())
  self.weight:uniform(-bound, bound)
end

---@param input torch.Tensor
---@return torch.Tensor output
function CMul:updateOutput(input)
  check.tensor("input", input)
  return self.output:cmul(input, broadcast.expand(self.weight, input))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function CMul:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:cmul(gradOutput, broadcast.expand(self.weight, input)):resizeAs(input)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function CMul:accGradParameters(input, gradOutput, scale)
  if self.gradWeight then
    broadcast.accumulate(
      self,
      self.gradWeight,
      scratch.like(self, "terms", input):cmul(input, gradOutput),
      scale
    )
  end
end

return CMul
