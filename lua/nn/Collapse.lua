-- Flattens each sample into a vector: with `nInputDim` 3, N x C x H x W becomes N x CHW.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

local unpack = table.unpack

---@class nn.Collapse : nn.Module
---@field nInputDim integer of one sample
local Collapse, parent = torch.class("nn.Collapse", "nn.Module", nn)

---@param nInputDim integer the dimensions of one sample
function Collapse:__init(nInputDim)
  parent.__init(self)
  self.nInputDim = check.size("nInputDim", nInputDim)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Collapse:updateOutput(input)
  check.tensor("input", input)
  local sizes = input:dim() > self.nInputDim and { input:size(1), -1 } or { -1 }
  return (utils.contiguousView(self.output, input, unpack(sizes)))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Collapse:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return (utils.contiguousView(self.gradInput, gradOutput, input:size()))
end

return Collapse
