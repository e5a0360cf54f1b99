-- Surrounds an image, or each of a batch, with zeros.

local check = require("nn.check")
local nn, torch = require("nn"), require("torch")

local padding = require("nn.padding")

local max, min = math.max, math.min

---@class nn.SpatialZeroPadding : nn.Module
---@field pad_l integer a negative one crops
---@field pad_r integer
---@field pad_t integer
---@field pad_b integer
local SpatialZeroPadding, parent = torch.class("nn.SpatialZeroPadding", "nn.Module", nn)

---@param left integer
---@param right? integer like top and bottom, the same as left by default
---@param top? integer
---@param bottom? integer
function SpatialZeroPadding:__init(left, right, top, bottom)
  parent.__init(self)
  padding.set(self, left, right, top, bottom)
end

---Copies the part that two images have in common, when the second begins at an offset in the first.
---@param to torch.Tensor gets zeros elsewhere
---@param from torch.Tensor
---@param top integer
---@param left integer
---@return torch.Tensor to
local function place(to, from, top, left)
  local into = to:zero()
  for dim = to:dim() - 1, to:dim() do
    local offset = dim == to:dim() and left or top
    local length = min(to:size(dim), offset + from:size(dim)) - max(offset, 0)
    if length < 1 then
      return to
    end
    into = into:narrow(dim, max(offset, 0) + 1, length)
    from = from:narrow(dim, max(-offset, 0) + 1, length)
  end
  into:copy(from)
  return to
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialZeroPadding:updateOutput(input)
  local _, size = padding.measure(self, input)
  return (place(self.output:resizeAs(input):resize(size), input, self.pad_t, self.pad_l))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialZeroPadding:updateGradInput(input, gradOutput)
  check.sameSize("gradOutput", gradOutput, self.output)
  local gradInput = self.gradInput
  return gradInput and place(gradInput:resizeAs(input), gradOutput, -self.pad_t, -self.pad_l)
end

SpatialZeroPadding.__tostring__ = padding.text

return SpatialZeroPadding
