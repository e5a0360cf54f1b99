-- Adds Gaussian noise while training, and its mean when evaluating.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.WhiteNoise : nn.Module
---@field mean number
---@field std number
local WhiteNoise, parent = torch.class("nn.WhiteNoise", "nn.Module", nn)

---@param mean? number 0 by default
---@param std? number the standard deviation; 0.1 by default
function WhiteNoise:__init(mean, std)
  parent.__init(self)
  self.mean, self.std =
    check.number("the mean", mean or 0), check.number("the deviation", std or 0.1)
end

---@param input torch.Tensor
---@return torch.Tensor output
function WhiteNoise:updateOutput(input)
  check.tensor("input", input)
  if self.train == false then
    return self.output:add(input, self.mean)
  end
  return self.output:add(
    input,
    scratch.like(self, "noise", input):resizeAs(input):normal(self.mean, self.std)
  )
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function WhiteNoise:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:resizeAs(gradOutput):copy(gradOutput)
end

return WhiteNoise
