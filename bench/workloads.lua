-- The ten reference training steps. Their models are in models/, written as a Torch7 user would, and
-- pytorch_workloads.py has the same ten.

local converted = require("./models/converted")
local direct = require("./models/direct")

---@class bench.Options
---@field cpu? boolean float on the CPU, instead of Cuda tensors
---@field type? string a tensor class, instead of the workload's own
---@field batch? integer
---@field side? integer of the images of vgg16 and resnet50; a multiple of 32; or gpt2's positions
---@field narrow? integer divides their channel counts

---@class bench.Workload
---@field model nn.Module
---@field inputs torch.Tensor
---@field targets torch.Tensor
---Makes each step's input and target from those, if the model does not take them as they are.
---@field feed? fun(): any, torch.Tensor?
---@field criterion? nn.Criterion absent if the model ends in its own loss
---@field method function of optim
---@field config table

local workloads = {}

workloads.names = {
  "convnet",
  "charlstm",
  "vgg16",
  "resnet50",
  "gpt2",
  "resnet18_default",
  "mobilenet_v2",
  "unet",
  "resnet50_bf16",
  "handmade_block",
}

local CLASSES = {
  vgg16 = "torch.CudaHalfTensor",
  resnet50 = "torch.CudaHalfTensor",
  gpt2 = "torch.CudaBFloat16Tensor",
  mobilenet_v2 = "torch.CudaHalfTensor",
  resnet50_bf16 = "torch.CudaBFloat16Tensor",
  handmade_block = "torch.CudaBFloat16Tensor",
}

---Both sides allow TF32 everywhere, but for the one workload that sets no switch.
---@param name string
---@return string precision for gt.setPrecision
function workloads.precision(name)
  return name == "resnet18_default" and "default" or "tf32"
end

---@param workload bench.Workload built in float on the CPU
---@param class string
local function convert(workload, class)
  workload.model:type(class)
  workload.criterion:type(class)
  for _, field in ipairs(workload.feed and {} or { "inputs", "targets" }) do
    if workload[field]:type() == "torch.FloatTensor" then
      workload[field] = workload[field]:type(class)
    end
  end
end

---@param name string one of workloads.names
---@param options bench.Options
---@return fun(): number step trains on the batch once, and gives the loss
---@return nn.Module model
---@return bench.Workload workload
function workloads.build(name, options)
  local class = options.cpu and "torch.FloatTensor" or CLASSES[name] or "torch.CudaTensor"
  class = options.type or class
  if not options.cpu then
    require("cunn")
  end
  local default = torch.getdefaulttensortype()
  torch.setdefaulttensortype(direct[name] and class or "torch.FloatTensor")
  local workload = (direct[name] or converted[name])(options)
  torch.setdefaulttensortype(default)
  if converted[name] then
    convert(workload, class)
  end

  local model, criterion = workload.model, workload.criterion
  local parameters, gradients = model:getParameters()
  local feed = workload.feed or function()
    return workload.inputs, workload.targets
  end
  local function objective()
    local inputs, targets = feed()
    gradients:zero()
    local output = model:forward(inputs)
    if not criterion then
      model:backward(inputs)
      return output, gradients
    end
    local loss = criterion:forward(output, targets)
    model:backward(inputs, criterion:backward(output, targets))
    return loss, gradients
  end
  local function step()
    local _, losses = workload.method(objective, parameters, workload.config)
    return criterion and losses[1] or losses[1][1]
  end
  return step, model, workload
end

return workloads
