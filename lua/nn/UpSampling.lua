-- Enlarges a batch of images or of volumes, by repetition or by linear interpolation.

local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")
local resampling = require("nn.internal.resampling")

---N x C x H x W or N x C x T x H x W keeps N and C, and its other sizes are multiplied by `scale`.
---@class nn.UpSampling : nn.Module
---@field scale_factor? integer
local UpSampling, parent = torch.class("nn.UpSampling", "nn.Module", nn)

---@param scale integer|{ odepth: integer?, oheight: integer, owidth: integer } a whole factor; or,
---with "linear", the output's size
---@param mode? string "nearest", the default, or "linear"
function UpSampling:__init(scale, mode)
  parent.__init(self)
  resampling.setScale(self, scale)
  self.mode = tostring(mode or "nearest"):lower()
  if self.mode ~= "nearest" and self.mode ~= "linear" then
    errors.raise("expected the mode nearest or linear, got %s", self.mode)
  elseif self.mode == "nearest" and not self.scale_factor then
    errors.raise("expected a scale for the mode nearest, got a table of sizes")
  end
end

resampling.define(UpSampling, function(layer, input)
  if not (torch.isTensor(input) and (input:dim() == 4 or input:dim() == 5)) then
    errors.raise("expected a 4-D or 5-D batch, got %s", errors.describe(input))
  end
  local size = grid.measure(layer, input, 4)
  return resampling.enlarged(layer, size, #size - 2, layer.mode == "linear")
end)

---@return string
function UpSampling:__tostring__()
  return ("%s(%s, %s)"):format(torch.type(self), resampling.scaleText(self), self.mode)
end

return UpSampling
