-- While training, zeroes each whole channel of an image with probability `p`.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")

---Unlike `nn.Dropout` it leaves the others as they are, and scales by `1 - p` when evaluating. The
---input is N x C x H x W, or one image.
---@class nn.SpatialDropout : nn.Module
---@field noise torch.Tensor 1 for each plane that the last forward kept, else 0
local SpatialDropout, parent = torch.class("nn.SpatialDropout", "nn.Module", nn)

SpatialDropout.planeDims = 2
SpatialDropout.setp = nn.Dropout.setp
SpatialDropout.clearState = nn.Dropout.clearState
SpatialDropout.__tostring__ = nn.Dropout.__tostring__

---@param p? number 0.5 by default
---@param stochasticInference? boolean true drops when evaluating too; false by default
function SpatialDropout:__init(p, stochasticInference)
  parent.__init(self)
  self:setp(p or 0.5)
  self.train, self.stochastic_inference = true, stochasticInference or false
  self.noise = torch.Tensor()
end

---@param layer nn.Module
---@param result torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor result
local function apply(layer, result, source)
  if not (layer.train or layer.stochastic_inference) then
    return result:mul(source, 1 - layer.p)
  elseif layer.noise:dim() == 0 then
    errors.raise("backward was called before forward")
  end
  return result:cmul(source, layer.noise:expandAs(source))
end

---@param input torch.Tensor
---@return torch.Tensor output
function SpatialDropout:updateOutput(input)
  local size = grid.measure(self, input, self.planeDims + 1)
  if self.train or self.stochastic_inference then
    for dim = #size - self.planeDims + 1, #size do
      size[dim] = 1
    end
    grid.resize(self.noise, input, size):bernoulli(1 - self.p)
  end
  return apply(self, self.output, input)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function SpatialDropout:updateGradInput(input, gradOutput)
  check.sameSize("gradOutput", gradOutput, input)
  return self.gradInput and apply(self, self.gradInput, gradOutput)
end

return SpatialDropout
