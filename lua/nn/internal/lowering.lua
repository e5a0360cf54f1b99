-- Layers that are a 2-D convolution once their weights, and perhaps their input, are rearranged.

local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn = require("nn")
local utils = require("nn.utils")

---Removes the bias, and returns the layer.
---@alias nn.NoBias fun(self: nn.Module): self

local lowering = {}

---@class nn.Lowering
---@field sequence? boolean the input is frames x features, which becomes an image of one column
---@field transposed? boolean
---The fields of the equivalent convolution: its window, weight, bias and groups.
---@field describe fun(layer: any): table
---Adds the equivalent convolution's gradient to gradWeight.
---@field fold fun(layer: any, gradient: torch.Tensor)
---@field foldBias? fun(layer: any, gradient: torch.Tensor) if that is not a plain sum

---@param layer nn.Module
---@param sequence torch.Tensor
---@return torch.Tensor
local function swapUnlessFeaturesFirst(layer, sequence)
  return layer.featFirst and sequence or sequence:transpose(sequence:dim() - 1, sequence:dim())
end

---The fields of a convolution along the frames of a sequence.
---@param layer nn.Module
---@param weight torch.Tensor outputs x inputs / groups x window
---@param groups integer
---@return table
function lowering.alongFrames(layer, weight, groups)
  return {
    weight = utils.addSingletonDimension(weight, 4),
    bias = layer.bias,
    groups = groups,
    kH = weight:size(3),
    kW = 1,
    dH = layer.dH or layer.dW, -- cudnn's layers call time H
    dW = 1,
    padH = layer.padH or layer.padW,
  }
end

---The fields of a convolution with the layer's own window.
---@param layer nn.Module
---@param weight torch.Tensor
---@param bias torch.Tensor?
---@param groups integer
---@return table
function lowering.overImages(layer, weight, bias, groups)
  return {
    weight = weight,
    bias = bias,
    groups = groups,
    nInputPlane = layer.nInputPlane,
    nOutputPlane = layer.nOutputPlane,
    kH = layer.kH,
    kW = layer.kW,
    dH = layer.dH,
    dW = layer.dW,
    padH = layer.padH or 0,
    padW = layer.padW or 0,
  }
end

---Gives a class its forward and backward.
---@param class table
---@param plan nn.Lowering
function lowering.define(class, plan)
  local engine = plan.transposed and nn.SpatialFullConvolution or nn.SpatialConvolution
  grid.keepsScratch(class, nn.Module)
  class.noBias = engine.noBias

  local function image(layer, tensor)
    if not plan.sequence then
      return tensor
    end
    return utils.addSingletonDimension(swapUnlessFeaturesFirst(layer, tensor), tensor:dim() + 1)
  end

  ---@param pass string the engine's method
  ---@param field string that of its result
  local function run(layer, pass, field, input, gradOutput)
    local twin, result = plan.describe(layer), layer[field]
    twin.output = layer.output
    twin[field] = plan.sequence and grid.scratch(layer, field, result) or result
    local made = engine[pass](twin, image(layer, input), gradOutput and image(layer, gradOutput))
    if plan.sequence then
      grid.store(result, swapUnlessFeaturesFirst(layer, made:select(made:dim(), 1)))
    end
    return result
  end

  function class:updateOutput(input)
    local size, frame = grid.measure(self, input, plan.sequence and 2 or 3), self.inputFrameSize
    if plan.sequence and size[self.featFirst and #size - 1 or #size] ~= frame then
      errors.raise("expected %d features in a frame, got %s", frame, errors.describe(input))
    end
    return run(self, "updateOutput", "output", input)
  end

  function class:updateGradInput(input, gradOutput)
    grid.checkGradient(gradOutput, self.output, grid.size(self.output))
    return self.gradInput and run(self, "updateGradInput", "gradInput", input, gradOutput)
  end

  function class:accGradParameters(input, gradOutput, scale)
    if not self.gradWeight then
      return
    end
    grid.checkGradient(gradOutput, self.output, grid.size(self.output))
    local twin = plan.describe(self)
    twin.gradWeight = grid.scratch(self, "gradWeight", input, grid.size(twin.weight)):zero()
    twin.gradBias = self.bias and self.gradBias
    if twin.gradBias and plan.foldBias then
      twin.gradBias = grid.scratch(self, "gradBias", input, { self.bias:nElement() }):zero()
    end
    engine.accGradParameters(twin, image(self, input), image(self, gradOutput), scale)
    plan.fold(self, twin.gradWeight)
    if twin.gradBias and plan.foldBias then
      plan.foldBias(self, twin.gradBias)
    end
  end
end

return lowering
