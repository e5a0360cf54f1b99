-- Views its input as repeated along a new dimension.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

---With `dim` 2, A x B becomes A x `count` x B. Nothing is copied.
---@class nn.Replicate : nn.Module
---@field nfeatures integer
---@field dim integer
---@field ndim? integer of one sample
local Replicate, parent = torch.class("nn.Replicate", "nn.Module", nn)

---@param count integer how many repeats
---@param dim? integer the place of the new dimension; 1 by default
---@param ndim? integer the dimensions of one sample. An input with more is a batch, and `dim` then
---refers to a sample
function Replicate:__init(count, dim, ndim)
  parent.__init(self)
  self.nfeatures, self.dim, self.ndim =
    check.size("the count", count), check.size("the dimension", dim or 1), ndim
end

---@param self nn.Replicate
---@param input torch.Tensor
---@return integer
local function position(self, input)
  return (self.dim or 1) + (self.ndim and input:dim() > self.ndim and 1 or 0)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Replicate:updateOutput(input)
  check.tensor("input", input)
  local dim = position(self, input)
  local view = utils.addSingletonDimension(input, dim)
  local sizes = grid.size(view)
  sizes[dim] = self.nfeatures
  self.output = view:expand(view, table.unpack(sizes))
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Replicate:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  check.sameSize("gradOutput", gradOutput, self.output)
  return self.gradInput:sum(gradOutput, position(self, input)):resizeAs(input)
end

return Replicate
