-- The largest value of each feature in each window of frames.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

---N x T x D becomes N x oT x D, where `oT = floor((T - kW) / dW) + 1`. The batch is optional.
---@class nn.TemporalMaxPooling : nn.Module
local TemporalMaxPooling, parent = torch.class("nn.TemporalMaxPooling", "nn.Module", nn)

local MAX = 0

---@param kW integer frames in a window
---@param dW? integer the stride; `kW` by default
function TemporalMaxPooling:__init(kW, dW)
  parent.__init(self)
  self.kW, self.dW = check.size("kW", kW), check.size("dW", dW or kW)
end

grid.keepsScratch(TemporalMaxPooling, parent)

---@param sequences torch.Tensor
---@return torch.Tensor images of one plane, frames x features
local function images(sequences)
  return utils.addSingletonDimension(sequences, sequences:dim() - 1)
end

---@param input torch.Tensor
---@return torch.Tensor output
function TemporalMaxPooling:updateOutput(input)
  local size = grid.measure(self, input, 2)
  size[#size - 1] = grid.windows(grid.axis(self, "W"), size[#size - 1])
  local kind = grid.classBeside(input, self.kW <= 256 and "Byte" or "Int")
  local choice, y =
    grid.scratch(self, "choice", input, nil, kind), grid.resize(self.output, input, size)
  kernels.pool(images(y), choice, images(input), self.kW, 1, self.dW, 1, 0, 0, 1, 1, MAX, false)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function TemporalMaxPooling:updateGradInput(input, gradOutput)
  if self.gradInput then
    local choice = grid.kept(self, "choice")
    grid.checkGradient(gradOutput, input, self.output:size():totable())
    local dx, dy = images(self.gradInput:resizeAs(input)), images(gradOutput)
    kernels.pool_grad(dx, images(input), dy, choice, self.kW, 1, self.dW, 1, 0, 0, 1, 1, MAX, false)
  end
  return self.gradInput
end

return TemporalMaxPooling
