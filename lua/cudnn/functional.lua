-- The layers' passes as functions over the caller's tensors. Each takes a handle first, which is
-- ignored, and writes to a result that has the right size already.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")

---@class cudnn.functional
---@field [string] function
local functional = {}

local MAX, MEAN, MEAN_INSIDE = 0, 1, 2

local MODES = {
  CUDNN_POOLING_MAX = MAX,
  CUDNN_POOLING_AVERAGE = MEAN,
  CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING = MEAN,
  CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING = MEAN_INSIDE,
}

---`cudnn.functional.Convolution2D_updateOutput(handle, input, weight, output, dH, dW [, padH,
---padW])`, `Convolution2D_updateGradInput(handle, input, weight, output, gradOutput, gradInput, dH,
---dW [, padH, padW])`, `Convolution2D_accGradParameters(handle, input, gradWeight, gradOutput, dH,
---dW [, padH, padW, scale, kept])`, `bias2D_updateOutput(handle, bias,
---output)`, `bias2D_accGradParameters(handle, gradOutput, gradBias [, scale, kept])`
---Convolution, and its bias. A gradient becomes `kept` times its old value plus `scale` times the
---new one; both are 1 by default.

---@param gradient torch.Tensor
---@param kept? number the share of its contents that stays; all by default
---@return torch.Tensor gradient
local function faded(gradient, kept)
  return kept == 0 and gradient:zero() or kept and kept ~= 1 and gradient:mul(kept) or gradient
end

function functional.bias2D_updateOutput(_, bias, output)
  local planes = output:dim() == 3 and bias:view(-1, 1, 1) or bias:view(1, -1, 1, 1)
  output:add(planes:expandAs(output))
end

function functional.bias2D_accGradParameters(_, gradOutput, gradBias, scale, kept)
  local size = gradOutput:dim() == 3 and gradOutput:size():totable()
  local batch = size and gradOutput:contiguous():view(1, table.unpack(size)) or gradOutput
  kernels.bias_grad(faded(gradBias, kept), batch, scale or 1)
end

---@param weight torch.Tensor
---@param dH integer
---@param dW integer
---@param padH? integer
---@param padW? integer
---@return integer ... a window of gt.kernels
local function filterWindow(weight, dH, dW, padH, padW)
  check.tensor("the weight", weight)
  return weight:size(3), weight:size(4), dH, dW, padH or 0, padW or 0, 1, 1, 1
end

function functional.Convolution2D_updateOutput(_, input, weight, output, ...)
  kernels.conv(output, input, weight, nil, filterWindow(weight, ...))
end

function functional.Convolution2D_updateGradInput(
  _,
  input,
  weight,
  _output,
  gradOutput,
  gradInput,
  ...
)
  kernels.conv_grad_input(gradInput, input, gradOutput, weight, filterWindow(weight, ...))
end

function functional.Convolution2D_accGradParameters(_, input, gradWeight, gradOutput, ...)
  local scale, kept = select(5, ...)
  faded(gradWeight, kept)
  kernels.conv_grad_weight(
    gradWeight,
    input,
    gradOutput,
    nil,
    scale or 1,
    filterWindow(gradWeight, ...)
  )
end

---Pools, which also finds the winners that the gradient of a maximum needs.
---@param name string the mode
---@param input torch.Tensor
---@param output torch.Tensor
---@param ... any kH, kW, dH, dW, padH, padW and whether to round the size up
---@return torch.Tensor? winners
---@return any[] window
local function pool(name, input, output, ...)
  local kH, kW, dH, dW, padH, padW, roundUp = ...
  local mode = MODES[name] or errors.raise("expected a pooling mode of cuDNN, got %s", name)
  local window = { kH, kW, dH, dW, padH or 0, padW or 0, 1, 1, mode, roundUp or false }
  local prefix = input:type():match("^torch%.Cuda") or "torch."
  local class = prefix .. (kH * kW <= 256 and "ByteTensor" or "IntTensor")
  local winners = mode == MAX and input.new():type(class) or nil
  kernels.pool(output, winners, input, table.unpack(window))
  return winners, window
end

---`cudnn.functional.MaxPooling2D_updateOutput(handle, input, output, window...)`,
---`AveragePooling2D_updateOutput`, `Pooling_updateOutput(handle, mode, input, output, window...)`,
---`MaxPooling2D_updateGradInput(handle, input, output, gradOutput, gradInput, window...)`,
---`AveragePooling2D_updateGradInput`,
---`Pooling_updateGradInput(handle, mode, input, output, gradOutput, gradInput, window...)`
---Pooling. The window is `kH, kW, dH, dW [, padH, padW, ceil]`, and a mode is a name such as
---"CUDNN_POOLING_MAX".

function functional.Pooling_updateOutput(_, ...)
  pool(...)
end

function functional.Pooling_updateGradInput(_, mode, input, _output, gradOutput, gradInput, ...)
  local winners, window = pool(mode, input, input.new(), ...)
  kernels.pool_grad(gradInput, input, gradOutput, winners, table.unpack(window))
end

for name, mode in pairs({ Max = "CUDNN_POOLING_MAX", Average = "CUDNN_POOLING_AVERAGE" }) do
  for _, pass in ipairs({ "_updateOutput", "_updateGradInput" }) do
    functional[name .. "Pooling2D" .. pass] = function(handle, ...)
      functional["Pooling" .. pass](handle, mode, ...)
    end
  end
end

-- These layers keep nothing between the passes but their output, so a fresh one can do each.
---`cudnn.functional.ReLU_updateOutput(handle, input, output)`, `Tanh_updateOutput`,
---`Sigmoid_updateOutput`, `SoftMax_updateOutput`, `LogSoftMax_updateOutput`,
---`ReLU_updateGradInput(handle, input, output, gradOutput, gradInput)`, `Tanh_updateGradInput`,
---`Sigmoid_updateGradInput`, `SoftMax_updateGradInput`, `LogSoftMax_updateGradInput`
---Activations. A softmax spans the whole of each sample.

for _, name in ipairs({ "ReLU", "Tanh", "Sigmoid", "SoftMax", "LogSoftMax" }) do
  local bySample = name:find("SoftMax")
  local function rows(tensor)
    return bySample and tensor:contiguous():view(tensor:size(1), -1) or tensor
  end

  functional[name .. "_updateOutput"] = function(_, input, output)
    local layer = require("nn")[name]()
    layer.output = output
    layer:updateOutput(rows(input)):resizeAs(input)
  end

  functional[name .. "_updateGradInput"] = function(_, input, output, gradOutput, gradInput)
    local layer = require("nn")[name]()
    layer.output, layer.gradInput = rows(output), gradInput
    layer:updateGradInput(rows(input), rows(gradOutput)):resizeAs(input)
  end
end

return functional
