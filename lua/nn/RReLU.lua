-- Keeps positive values, and multiplies the others by a slope that is random while training.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---In training each slope is uniform between `lower` and `upper`. After `evaluate()` it is their
---mean.
---@class nn.RReLU : nn.Module
---@field lower number
---@field upper number
---@field noise torch.Tensor the slopes of the last forward
---@field inplace? boolean
local RReLU, parent = torch.class("nn.RReLU", "nn.Module", nn)

---@param lower? number 1/8 by default
---@param upper? number 1/3 by default
---@param inplace? boolean true overwrites the input, which saves memory; false by default
function RReLU:__init(lower, upper, inplace)
  parent.__init(self)
  self.lower, self.upper =
    check.number("the lower slope", lower or (1 / 8)),
    check.number("the upper slope", upper or (1 / 3))
  if self.lower < 0 or self.lower > self.upper then
    errors.raise("expected slopes with 0 <= lower <= upper, got %s and %s", self.lower, self.upper)
  end
  self.train, self.inplace, self.noise =
    true, check.flag("inplace", inplace) or false, torch.Tensor()
end

---@param self nn.RReLU
---@param result torch.Tensor
---@param source torch.Tensor
---@param input torch.Tensor
---@return torch.Tensor result
local function apply(self, result, source, input)
  local target = self.inplace and source or result
  if self.train then
    kernels.prelu(target, source, input, self.noise)
  else
    kernels.leaky_relu(target, source, input, (self.lower + self.upper) / 2)
  end
  return self.inplace and result:set(source) or result
end

---The slope of a positive element is 1. On the CPU it takes no random number, as in Torch7, whose
---streams are kept. On a GPU, counting the others would make the host wait.
---@param self nn.RReLU
---@param input torch.Tensor
local function drawSlopes(self, input)
  local noise = self.noise:resizeAs(input)
  if noise:getDevice() > 0 then
    noise:uniform(self.lower, self.upper):maskedFill(input:gt(0), 1)
    return
  end
  local drawn = input:le(0)
  local count = drawn:sum()
  noise:fill(1)
  if count > 0 then
    noise:maskedCopy(drawn, torch.DoubleTensor(count):uniform(self.lower, self.upper):typeAs(noise))
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function RReLU:updateOutput(input)
  check.tensor("input", input)
  if self.train then
    drawSlopes(self, input)
  end
  return (apply(self, self.output, input, input))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function RReLU:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return (apply(self, self.gradInput, gradOutput, input))
end

---@return self
function RReLU:clearState()
  self.noise = self.noise.new()
  return parent.clearState(self)
end

---@return string
function RReLU:__tostring__()
  return ("%s (l:%f, u:%f)"):format(torch.type(self), self.lower, self.upper)
end

return RReLU
