-- Passes its input and gradOutput on, or copies of them if they are not contiguous.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.Contiguous : nn.Module
local Contiguous = torch.class("nn.Contiguous", "nn.Module", nn)

---@param self nn.Contiguous
---@param key string
---@param tensor torch.Tensor
---@return torch.Tensor
local function pass(self, key, tensor)
  return tensor:isContiguous() and tensor
    or scratch.like(self, key, tensor):resizeAs(tensor):copy(tensor)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Contiguous:updateOutput(input)
  check.tensor("input", input)
  return self.output:set(pass(self, "input", input))
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Contiguous:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return self.gradInput:set(pass(self, "gradOutput", gradOutput))
end

return Contiguous
