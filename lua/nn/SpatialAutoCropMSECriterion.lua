-- The squared error against the middle of a target that may be higher and wider than the input.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---@class nn.SpatialAutoCropMSECriterion : nn.MSECriterion
local SpatialAutoCropMSECriterion, parent =
  torch.class("nn.SpatialAutoCropMSECriterion", "nn.MSECriterion", nn)

---@param input any
---@param target any
---@return torch.Tensor view
local function cropped(input, target)
  check.image(input)
  check.tensor("target", target)
  local view, dims = target, input:dim()
  for dim = 1, dims do
    local spare = target:dim() == dims and target:size(dim) - input:size(dim) or -1
    if spare < 0 or spare > 0 and dim < dims - 1 then
      errors.raise(
        "expected a target with the planes of %s, and as high and wide or more, got %s",
        errors.describe(input),
        errors.describe(target)
      )
    end
    view = view:narrow(dim, spare // 2 + 1, input:size(dim))
  end
  return view
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function SpatialAutoCropMSECriterion:updateOutput(input, target)
  return (parent.updateOutput(self, input, cropped(input, target)))
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return torch.Tensor gradInput
function SpatialAutoCropMSECriterion:updateGradInput(input, target, scale)
  return (parent.updateGradInput(self, input, cropped(input, target), scale))
end
precision.takesScale[SpatialAutoCropMSECriterion.updateGradInput] = true

return SpatialAutoCropMSECriterion
