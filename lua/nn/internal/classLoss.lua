-- The loss over classes, for nn.ClassNLLCriterion and nn.CrossEntropyCriterion.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local parts = require("gtrun.base.parts")
local precision = require("gtrun.base.precision")
local torch = require("torch")

local type = type

local NO_LABEL = -100

local classLoss = {}

---@param nll nn.ClassNLLCriterion has the settings and the buffers
---@param input torch.Tensor
---@param target torch.Tensor|integer
---@param logits boolean
---@param scale? number
---@return any ... the arguments that both kernels take
local function arguments(nll, input, target, logits, scale)
  nll.total_weight_tensor = precision.wideBuffer(nll.total_weight_tensor, input)
  if type(target) == "number" then
    local usable = torch.type(nll.target) == "torch.LongTensor" and nll.target:nElement() == 1
    nll.target = usable and nll.target or torch.LongTensor(1)
    target = nll.target:fill(target)
  end
  check.tensor("target", target)
  local average, ignored = nll.sizeAverage or false, nll.ignoreIndex or NO_LABEL
  return nll.total_weight_tensor, input, target, nll.weights, logits, average, ignored, scale
end

---@param nll nn.ClassNLLCriterion
---@param input torch.Tensor
---@param target torch.Tensor|integer
---@param logits boolean
---@return number loss
function classLoss.forward(nll, input, target, logits)
  nll.output = kernels.class_loss(arguments(nll, input, target, logits))
  return nll.output
end

---@param nll nn.ClassNLLCriterion
---@param gradInput torch.Tensor
---@param input torch.Tensor
---@param target torch.Tensor|integer
---@param logits boolean
---@param scale? number from a gt.LossScaler
function classLoss.backward(nll, gradInput, input, target, logits, scale)
  local factor = scale or 1
  if parts.weigh then
    factor = factor
      * parts.weigh(input, nll.sizeAverage and function()
        if not nll.total_weight_tensor then
          classLoss.forward(nll, input, target, logits)
        end
        return nll.total_weight_tensor[1]
      end or nil)
  end
  -- The kernel divides by the total weight, which is on the device. The count of rows is near enough.
  local rows = nll.sizeAverage and input:dim() == 2 and input:size(1) or 1
  local exponent = precision.exponentFor(input, factor / rows)
  kernels.class_loss_grad(gradInput, arguments(nll, input, target, logits, factor * 2 ^ exponent))
  precision.declare(gradInput, exponent)
end

return classLoss
