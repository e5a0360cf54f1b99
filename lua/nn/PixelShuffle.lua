-- Rearranges channels into pixels, for sub-pixel upsampling.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")

---With the factor r, N x (C r r) x H x W becomes N x C x (H r) x (W r). The batch is optional.
---@class nn.PixelShuffle : nn.Module
local PixelShuffle, parent = torch.class("nn.PixelShuffle", "nn.Module", nn)

---@param upscaleFactor integer r
function PixelShuffle:__init(upscaleFactor)
  parent.__init(self)
  self.upscaleFactor = check.size("upscaleFactor", upscaleFactor)
  self.upscaleFactorSquared = self.upscaleFactor * self.upscaleFactor
end

grid.keepsScratch(
  PixelShuffle,
  parent,
  "_intermediateShape",
  "_outShape",
  "_shuffleOut",
  "_shuffleIn"
)

---@param layer nn.Module
---@param input any
---@return integer[] size of the output
---@return integer height of the input
---@return integer width
local function measure(layer, input)
  local size, r = grid.measure(layer, input, 3), layer.upscaleFactor
  local planes, height, width = table.unpack(size, #size - 2)
  if planes % (r * r) ~= 0 then
    errors.raise("expected a multiple of %d planes, got %s", r * r, errors.describe(input))
  end
  size[#size - 2], size[#size - 1], size[#size] = planes // (r * r), height * r, width * r
  return size, height, width
end

---@param input torch.Tensor
---@return torch.Tensor output
function PixelShuffle:updateOutput(input)
  local r, size, height, width = self.upscaleFactor, measure(self, input)
  local planes = grid.dense(self, "input", input):view(-1, r, r, height, width)
  return grid.store(self.output, planes:permute(1, 4, 2, 5, 3), size)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function PixelShuffle:updateGradInput(input, gradOutput)
  local r, size, height, width = self.upscaleFactor, measure(self, input)
  grid.checkGradient(gradOutput, input, size)
  local blocks = grid.dense(self, "gradOutput", gradOutput):view(-1, height, r, width, r)
  return self.gradInput
    and grid.store(self.gradInput, blocks:permute(1, 3, 5, 2, 4), input:size():totable())
end

return PixelShuffle
