-- Extends an image, or each of a batch, by mirroring it about its edge pixels.

local check = require("nn.check")
local errors = require("gt.errors")
local nn, torch = require("nn"), require("torch")

local padding = require("nn.padding")

---@class nn.SpatialReflectionPadding : nn.Module
---@field pad_l integer a negative one crops
---@field pad_r integer
---@field pad_t integer
---@field pad_b integer
local SpatialReflectionPadding, parent = torch.class("nn.SpatialReflectionPadding", "nn.Module", nn)

---@param left integer
---@param right? integer like top and bottom, the same as left by default
---@param top? integer
---@param bottom? integer
function SpatialReflectionPadding:__init(left, right, top, bottom)
  parent.__init(self)
  padding.set(self, left, right, top, bottom)
end

---@param input torch.Tensor
---@param dim integer
---@param before integer
---@param after integer
---@return torch.Tensor sources for each padded place along dim, the place that it shows
local function mirrored(input, dim, before, after)
  local length = input:size(dim)
  if before >= length or after >= length then
    errors.raise("expected padding smaller than the image, got %s", errors.describe(input))
  end
  local places = torch.LongTensor():range(-before, length - 1 + after):abs()
  return places:add(1 - length):abs():neg():add(length)
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialReflectionPadding:updateOutput(input)
  local dim = padding.measure(self, input)
  local taller = input:index(dim, mirrored(input, dim, self.pad_t, self.pad_b))
  self.output:index(taller, dim + 1, mirrored(input, dim + 1, self.pad_l, self.pad_r))
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialReflectionPadding:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.sameSize("gradOutput", gradOutput, self.output)
  local dim, size = padding.measure(self, input)
  size[dim + 1] = input:size(dim + 1)
  local taller = gradOutput.new():resizeAs(gradOutput):resize(size):zero()
  taller:indexAdd(dim + 1, mirrored(input, dim + 1, self.pad_l, self.pad_r), gradOutput)
  self.gradInput:resizeAs(input):zero()
  self.gradInput:indexAdd(dim, mirrored(input, dim, self.pad_t, self.pad_b), taller)
  return self.gradInput
end

SpatialReflectionPadding.__tostring__ = padding.text

return SpatialReflectionPadding
