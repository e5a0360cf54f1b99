-- A smooth ReLU: `log(1 + exp(beta * x)) / beta`.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

---@class nn.SoftPlus : nn.Module
---@field beta number
---@field threshold number of beta * x, above which the output is x
local SoftPlus, parent = torch.class("nn.SoftPlus", "nn.Module", nn)

---@param beta? number 1 by default
function SoftPlus:__init(beta)
  parent.__init(self)
  self.beta, self.threshold = check.number("beta", beta or 1), 20
end

---@param input torch.Tensor
---@return torch.Tensor output
function SoftPlus:updateOutput(input)
  check.tensor("input", input)
  kernels.softplus(self.output, input, self.beta, self.threshold)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SoftPlus:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  kernels.softplus_grad(self.gradInput, gradOutput, input, self.beta)
  return self.gradInput
end

return SoftPlus
