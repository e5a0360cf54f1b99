-- The cudnn layers over images and volumes that have no twin in nn.

local check = require("nn.internal.check")
local cudnn, torch = require("cudnn"), require("torch")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local pixelLoss = require("nn.internal.pixelLoss")
local response = require("nn.internal.response")

for prefix, dims in pairs({ Spatial = 4, Volumetric = 5 }) do
  local name = "cudnn." .. prefix .. "CrossEntropyCriterion"
  local class, parent = torch.class(name, "nn.CrossEntropyCriterion", cudnn)
  pixelLoss.define(class, parent, dims)
end

---@param layer nn.Module
---@param name string
---@param volumes torch.Tensor
---@return torch.Tensor images with the frames one below another
local function images(layer, name, volumes)
  local size = grid.measure(layer, volumes, 4)
  return grid
    .dense(layer, name, volumes)
    :view(#size == 5 and size[1] or 1, size[#size - 3], -1, size[#size])
end

for name, logarithm in pairs({ VolumetricSoftMax = false, VolumetricLogSoftMax = true }) do
  local class, parent = torch.class("cudnn." .. name, "nn.Module", cudnn)
  grid.keepsScratch(class, parent)

  function class:updateOutput(input)
    kernels.softmax(self.output, images(self, "input", input), logarithm)
    return self.output:resizeAs(input)
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    check.sameSize("gradOutput", gradOutput, self.output)
    local dy, y = images(self, "gradOutput", gradOutput), images(self, "output", self.output)
    kernels.softmax_grad(self.gradInput, dy, y, logarithm)
    return self.gradInput:resizeAs(input)
  end
end

---Unlike its namesake in nn, this is the formula of `nn.SpatialCrossMapLRN`, with the mean taken over a
---square within each channel.
---@class cudnn.SpatialDivisiveNormalization : nn.Module
local Divisive, parent = torch.class("cudnn.SpatialDivisiveNormalization", "nn.Module", cudnn)

---@param size? integer the side of the window; 5 by default
---@param alpha? number 1e-4 by default
---@param beta? number 0.75 by default
---@param K? number 2 by default
function Divisive:__init(size, alpha, beta, K)
  parent.__init(self)
  response.set(self, size or 5, alpha, beta)
  self.K = check.number("K", K or 2)
end

response.define(Divisive, false)
