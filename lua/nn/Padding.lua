-- Inserts slices of a constant along a dimension.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local abs = math.abs

---@class nn.Padding : nn.Module
---@field dim integer
---@field pad integer how many
---@field nInputDim? integer of one sample
---@field value number
---@field index integer where, counted from the start if `pad` is negative and else from the end
local Padding, parent = torch.class("nn.Padding", "nn.Module", nn)

---@param dim integer the dimension that grows
---@param pad integer how many slices: at the end if it is positive, at the start if it is negative
---@param nInputDim? integer the dimensions of one sample. Any other input is a batch, and `dim`
---then refers to a sample
---@param value? number what the slices hold; 0 by default
---@param index? integer moves the padding inwards from that edge, by `index - 1` slices; 1 by
---default
function Padding:__init(dim, pad, nInputDim, value, index)
  parent.__init(self)
  self.dim, self.pad = check.size("the dimension", dim), check.number("the padding", pad)
  self.nInputDim, self.value, self.index =
    nInputDim, value or 0, check.size("the index", index or 1)
end

---Calls `visit` with the matching ranges before and after the padding.
---@param self nn.Padding
---@param plain torch.Tensor
---@param padded torch.Tensor
---@param dim integer
---@param visit function
local function eachRange(self, plain, padded, dim, visit)
  local size = plain:size(dim)
  if self.index > size + 1 then
    errors.raise("expected an index from 1 to %d, got %d", size + 1, self.index)
  end
  local before = self.pad > 0 and size + 1 - self.index or self.index - 1
  if before > 0 then
    visit(plain:narrow(dim, 1, before), padded:narrow(dim, 1, before))
  end
  if before < size then
    visit(
      plain:narrow(dim, before + 1, size - before),
      padded:narrow(dim, before + 1 + abs(self.pad), size - before)
    )
  end
end

---Unlike in the other layers, any number of dimensions but a sample's makes a batch.
---@param self nn.Padding
---@param input torch.Tensor
---@return integer dim
local function dimensionOf(self, input)
  check.tensor("input", input)
  local isBatch = self.nInputDim and input:dim() ~= self.nInputDim
  return check.dimension(input, self.dim + (isBatch and 1 or 0))
end

---@param input torch.Tensor
---@return torch.Tensor output
function Padding:updateOutput(input)
  local dim, sizes = dimensionOf(self, input), input:size():totable()
  sizes[dim] = sizes[dim] + abs(self.pad)
  scratch.resize(self.output, sizes, input):fill(self.value)
  eachRange(self, input, self.output, dim, function(plain, padded)
    padded:copy(plain)
  end)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Padding:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  check.sameSize("gradOutput", gradOutput, self.output)
  local dim = dimensionOf(self, input)
  eachRange(self, precision.forget(self.gradInput:resizeAs(input)), gradOutput, dim, input.copy)
  return self.gradInput
end

return Padding
