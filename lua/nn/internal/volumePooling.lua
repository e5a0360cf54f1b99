-- 3-D pooling, as a 2-D pooling of each frame and then a 1-D one along time.

local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local volume = require("nn.internal.volume")
local window = require("nn.internal.window")

local MAX = 0

---Rounds the output's sizes up, so that the last window may hang over the edge.
---@alias nn.Ceil fun(self: nn.Module): self

---Rounds the output's sizes down, as they are at first.
---@alias nn.Floor fun(self: nn.Module): self

local volumePooling = {}

---The window along time as gt.kernels takes it, for images of frames x pixels.
---@param layer nn.Module
---@param mode integer
---@return any ...
function volumePooling.alongTime(layer, mode)
  local time = grid.axis(layer, "T")
  return time.kernel, 1, time.stride, 1, time.pad, 0, time.dilation, 1, mode, layer.ceil_mode
end

---Gives a class its constructor and its methods.
---@param class table
---@param modeOf fun(layer: nn.Module): integer
function volumePooling.define(class, modeOf)
  grid.keepsScratch(class, nn.Module)
  class.ceil, class.floor = nn.SpatialMaxPooling.ceil, nn.SpatialMaxPooling.floor

  function class:__init(kT, kW, kH, dT, dW, dH, padT, padW, padH)
    nn.Module.__init(self)
    volume.set(self, "k", 1, { kT, kW, kH })
    volume.set(self, "d", 1, { dT or kT, dW or kW, dH or kH })
    volume.set(self, "pad", 0, { padT or 0, padW or 0, padH or 0 })
    self.ceil_mode = false
  end

  local function choice(layer, name, places)
    local kind = grid.classBeside(layer.output, places <= 256 and "Byte" or "Int")
    return modeOf(layer) == MAX and grid.scratch(layer, name, layer.output, nil, kind) or nil
  end

  function class:updateOutput(input)
    local size, mode = grid.measure(self, input, 4), modeOf(self)
    self.itime, self.iheight, self.iwidth = table.unpack(size, #size - 2)
    local frames = grid.dense(self, "input", input):view(-1, 1, self.iheight, self.iwidth)
    local pooled, inFrame =
      grid.scratch(self, "pooled", input), choice(self, "inFrame", self.kW * self.kH)
    kernels.pool(pooled, inFrame, frames, window.of(self, mode, self.ceil_mode))
    size[#size - 1], size[#size] = pooled:size(3), pooled:size(4)
    local series = pooled:view(-1, 1, self.itime, size[#size - 1] * size[#size])
    kernels.pool(
      self.output,
      choice(self, "inTime", self.kT),
      series,
      volumePooling.alongTime(self, mode)
    )
    size[#size - 2] = self.output:size(3)
    return self.output:resize(torch.LongStorage(size))
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local pooled, mode = grid.kept(self, "pooled"), modeOf(self)
    local size, pixels = grid.measure(self, input, 4), pooled:size(3) * pooled:size(4)
    grid.checkGradient(gradOutput, input, grid.size(self.output))
    local series, between =
      pooled:view(-1, 1, self.itime, pixels), grid.scratch(self, "between", input)
    local dy = grid.dense(self, "gradOutput", gradOutput):view(series:size(1), 1, -1, pixels)
    kernels.pool_grad(between, series, dy, self.scratch.inTime, volumePooling.alongTime(self, mode))
    local frames =
      grid.resize(self.gradInput, input, size):view(-1, 1, size[#size - 1], size[#size])
    dy = between:viewAs(pooled)
    kernels.pool_grad(
      frames,
      frames,
      dy,
      self.scratch.inFrame,
      window.of(self, mode, self.ceil_mode)
    )
    return self.gradInput
  end

  function class:__tostring__()
    return torch.type(self) .. "(" .. volume.text(self) .. ")"
  end
end

return volumePooling
