-- `x` if it is positive, else `negval * x`.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.LeakyReLU : nn.Module
---@field negval number
---@field inplace boolean overwrite the input, and in backward gradOutput
local LeakyReLU, parent = torch.class("nn.LeakyReLU", "nn.Module", nn)

---@param negval? number the slope below 0; 0.01 by default
---@param inplace? boolean true overwrites the input, unless the slope is negative; false by default
function LeakyReLU:__init(negval, inplace)
  parent.__init(self)
  if type(negval) == "boolean" then
    negval, inplace = nil, negval
  end
  self.negval = check.number("the slope", negval or 0.01)
  self.inplace = check.flag("inplace", inplace) and self.negval >= 0 or false
end

---@param input torch.Tensor
---@return torch.Tensor output
function LeakyReLU:updateOutput(input)
  check.tensor("input", input)
  kernels.leaky_relu(self.inplace and input or self.output, input, input, self.negval)
  return self.inplace and self.output:set(input) or self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function LeakyReLU:updateGradInput(input, gradOutput)
  local gradInput, inplace = self.gradInput, self.inplace
  if not gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.leaky_relu(inplace and gradOutput or gradInput, gradOutput, input, self.negval)
  return inplace and gradInput:set(gradOutput) or gradInput
end

---@return string
function LeakyReLU:__tostring__()
  return ("%s(%g)"):format(torch.type(self), self.negval)
end

return LeakyReLU
