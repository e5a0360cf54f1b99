-- The reference training steps, as pytorch_steps.py defines them, written as a Torch7 user would.

require("nn")
require("optim")

---@class bench.Options
---@field cpu? boolean float on the CPU, instead of Cuda tensors
---@field type? string a tensor class, instead of the workload's own
---@field batch? integer
---@field side? integer of the images of vgg16 and resnet50; a multiple of 32; or gpt2's positions
---@field narrow? integer divides their channel counts

---@class bench.Workload
---@field model nn.Module
---@field inputs fun(): any gives the batch
---@field labels? torch.Tensor absent if the model ends in its own loss
---@field method function of optim
---@field config table

---@param count integer
---@param classes integer
---@param options bench.Options
---@return torch.Tensor
local function randomLabels(count, classes, options)
  local labels = torch.LongTensor(count):random(1, classes)
  return options.cpu and labels or labels:type("torch.CudaLongTensor")
end

---@param model nn.Module
---@param images torch.Tensor
---@param classes integer
---@param options bench.Options
---@return bench.Workload
local function classifier(model, images, classes, options)
  model:get(1).gradInput = nil
  return {
    model = model,
    inputs = function()
      return images
    end,
    labels = randomLabels(images:size(1), classes, options),
    method = optim.sgd,
    config = { learningRate = 1e-3, momentum = 0.9, dampening = 0 },
  }
end

---A convolution that keeps the size, initialised as torchvision does.
---@param inputs integer
---@param outputs integer
---@param side integer
---@param stride integer
---@return nn.SpatialConvolution
local function convolution(inputs, outputs, side, stride)
  local layer = nn.SpatialConvolution(inputs, outputs, side, side, stride, stride, side // 2)
  layer.weight:normal(0, math.sqrt(2 / (side * side * outputs)))
  layer.bias:zero()
  return layer
end

---@param model nn.Sequential
---@param inputs integer
---@param outputs integer
---@param side integer
---@param stride integer
---@return nn.Sequential model
local function addNormalized(model, inputs, outputs, side, stride)
  local norm = nn.SpatialBatchNormalization(outputs)
  norm.weight:fill(1)
  return model:add(convolution(inputs, outputs, side, stride):noBias()):add(norm)
end

---@param inputs integer
---@param width integer
---@param stride integer
---@return nn.Module
local function bottleneck(inputs, width, stride)
  local branch = nn.Sequential()
  addNormalized(branch, inputs, width, 1, 1):add(nn.ReLU(true))
  addNormalized(branch, width, width, 3, stride):add(nn.ReLU(true))
  addNormalized(branch, width, 4 * width, 1, 1)
  local shortcut = inputs == 4 * width and nn.Identity()
    or addNormalized(nn.Sequential(), inputs, 4 * width, 1, stride)
  return nn.Sequential()
    :add(nn.ConcatTable():add(branch):add(shortcut))
    :add(nn.CAddTable(true))
    :add(nn.ReLU(true))
end

---@type table<string, fun(options: bench.Options): bench.Workload>
local BUILDERS = {}

function BUILDERS.convnet(options)
  local model = nn.Sequential()
  for _, planes in ipairs({ { 1, 32 }, { 32, 64 } }) do
    model:add(nn.SpatialConvolution(planes[1], planes[2], 3, 3, 1, 1, 1, 1))
    model:add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
  end
  model:add(nn.View(3136)):add(nn.Linear(3136, 128)):add(nn.ReLU(true)):add(nn.Linear(128, 10))
  return classifier(model, torch.randn(options.batch or 128, 1, 28, 28), 10, options)
end

function BUILDERS.charlstm(options)
  local steps, batch = 50, options.batch or 50
  local model = nn.Sequential()
  local lstm = require("cudnn").LSTM(65, 128, 2):type(torch.getdefaulttensortype())
  model:add(lstm):add(nn.View(-1, 128)):add(nn.Linear(128, 65))
  model:get(1).gradInput = nil
  local tokens, oneHot = randomLabels(steps * batch, 65, options), torch.Tensor()
  local identity = torch.eye(65)
  return {
    model = model,
    inputs = function()
      return oneHot:index(identity, 1, tokens):resize(steps, batch, 65)
    end,
    labels = randomLabels(steps * batch, 65, options),
    method = optim.rmsprop,
    config = { learningRate = 2e-3, alpha = 0.95 },
  }
end

function BUILDERS.vgg16(options)
  local side, narrow = options.side or 224, options.narrow or 1
  local model, planes = nn.Sequential(), 3
  for _, stage in ipairs({ { 64, 2 }, { 128, 2 }, { 256, 3 }, { 512, 3 }, { 512, 3 } }) do
    for _ = 1, stage[2] do
      model:add(convolution(planes, stage[1] // narrow, 3, 1)):add(nn.ReLU(true))
      planes = stage[1] // narrow
    end
    model:add(nn.SpatialMaxPooling(2, 2))
  end
  local features = planes * (side // 32) * (side // 32)
  model:add(nn.View(features))
  for layer, outputs in ipairs({ 4096 // narrow, 4096 // narrow, 1000 }) do
    local linear = nn.Linear(features, outputs)
    linear.weight:normal(0, 0.01)
    linear.bias:zero()
    model:add(linear)
    if layer < 3 then
      model:add(nn.ReLU(true)):add(nn.Dropout(0.5))
    end
    features = outputs
  end
  return classifier(model, torch.randn(options.batch or 64, 3, side, side), 1000, options)
end

function BUILDERS.resnet50(options)
  local side, narrow = options.side or 224, options.narrow or 1
  local model, planes = nn.Sequential(), 64 // narrow
  addNormalized(model, 3, planes, 7, 2):add(nn.ReLU(true))
  model:add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
  for stage, blocks in ipairs({ 3, 4, 6, 3 }) do
    local width = (32 << stage) // narrow
    for block = 1, blocks do
      model:add(bottleneck(planes, width, block == 1 and stage > 1 and 2 or 1))
      planes = 4 * width
    end
  end
  model:add(nn.SpatialAveragePooling(side // 32, side // 32))
  model:add(nn.View(planes)):add(nn.Linear(planes, 1000))
  return classifier(model, torch.randn(options.batch or 256, 3, side, side), 1000, options)
end

function BUILDERS.gpt2(options)
  local narrow, batch, length = options.narrow or 1, options.batch or 16, options.side or 1024
  local vocabulary = 50257 // narrow
  local model = require("gt").nn.GPT({
    vocabulary = (vocabulary + 63) // 64 * 64,
    context = length,
    width = 768 // narrow,
  })
  local tokens = randomLabels(batch * length, vocabulary, options):view(batch, length)
  local input = { tokens, randomLabels(batch * length, vocabulary, options) }
  return {
    model = model,
    inputs = function()
      return input
    end,
    method = optim.adamw,
    config = { learningRate = 1e-4 },
  }
end

local workloads = { names = { "convnet", "charlstm", "vgg16", "resnet50", "gpt2" } }

local CLASSES = {
  vgg16 = "torch.CudaHalfTensor",
  resnet50 = "torch.CudaHalfTensor",
  gpt2 = "torch.CudaBFloat16Tensor",
}

---@param name string one of workloads.names
---@param options bench.Options
---@return fun(): number step trains on the batch once, and gives the loss
---@return nn.Module model
function workloads.build(name, options)
  local class = options.cpu and "torch.FloatTensor" or CLASSES[name] or "torch.CudaTensor"
  if not options.cpu then
    require("cunn")
  end
  -- With this as the default type, the weights are drawn where they are used.
  local default = torch.getdefaulttensortype()
  torch.setdefaulttensortype(options.type or class)
  local workload, criterion = BUILDERS[name](options), nn.CrossEntropyCriterion()
  torch.setdefaulttensortype(default)

  local model, labels = workload.model, workload.labels
  local parameters, gradients = model:getParameters()
  local function objective()
    local inputs = workload.inputs()
    gradients:zero()
    local output = model:forward(inputs)
    if not labels then
      model:backward(inputs)
      return output, gradients
    end
    local loss = criterion:forward(output, labels)
    model:backward(inputs, criterion:backward(output, labels))
    return loss, gradients
  end
  local function step()
    local _, losses = workload.method(objective, parameters, workload.config)
    return labels and losses[1] or losses[1][1]
  end
  return step, model
end

return workloads
