-- Concatenated ReLU: joins `max(x, 0)` and `max(-x, 0)` along a sample's first dimension.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local unpack = table.unpack

---That dimension doubles: with `nInputDims` 3, N x C x H x W becomes N x 2C x H x W.
---@class nn.CReLU : nn.Module
---@field nInputDims integer of one sample
---@field inplace boolean has no effect
local CReLU, parent = torch.class("nn.CReLU", "nn.Module", nn)

---@param nInputDims integer the dimensions of one sample
---@param inplace? boolean has no effect
function CReLU:__init(nInputDims, inplace)
  parent.__init(self)
  self.nInputDims, self.inplace = check.size("nInputDims", nInputDims), inplace or false
end

---@param input torch.Tensor
---@return torch.Tensor output
function CReLU:updateOutput(input)
  check.tensor("input", input)
  local negated = scratch.like(self, "negated", input):neg(input)
  kernels.relu(
    self.output,
    self.output:cat({ input, negated }, check.dimension(input, 1, self.nInputDims))
  )
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function CReLU:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  check.sameSize("gradOutput", gradOutput, self.output)
  local both, dim = scratch.like(self, "both", input), check.dimension(input, 1, self.nInputDims)
  kernels.threshold_grad(both, gradOutput, self.output, 0)
  return self.gradInput:csub(unpack(both:chunk(2, dim)))
end

return CReLU
