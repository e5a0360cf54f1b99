-- Passes its input on, and multiplies the gradient by -lambda.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---@class nn.GradientReversal : nn.Module
---@field lambda number
local GradientReversal, parent = torch.class("nn.GradientReversal", "nn.Module", nn)

---@param lambda? number 1 by default
function GradientReversal:__init(lambda)
  parent.__init(self)
  self:setLambda(lambda or 1)
end

---Changes the factor.
---@param lambda number
function GradientReversal:setLambda(lambda)
  self.lambda = check.number("lambda", lambda)
end

---@param input torch.Tensor
---@return torch.Tensor output
function GradientReversal:updateOutput(input)
  check.tensor("input", input)
  return self.output:set(input)
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function GradientReversal:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:mul(gradOutput, -(self.lambda or 1))
end

return GradientReversal
