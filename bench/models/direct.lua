-- The workloads that are built directly in their own type, which is the default while a builder runs,
-- so that their weights are drawn where they are used.

require("nn")
require("optim")
local parts = require("./parts")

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
local builders = {}

function builders.convnet(options)
  local model = nn.Sequential()
  for _, planes in ipairs({ { 1, 32 }, { 32, 64 } }) do
    model:add(nn.SpatialConvolution(planes[1], planes[2], 3, 3, 1, 1, 1, 1))
    model:add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
  end
  model:add(nn.View(3136)):add(nn.Linear(3136, 128)):add(nn.ReLU(true)):add(nn.Linear(128, 10))
  return parts.classifier(model, torch.randn(options.batch or 128, 1, 28, 28), 10, options)
end

function builders.charlstm(options)
  local steps, batch = 50, options.batch or 50
  local model = nn.Sequential()
  local lstm = require("cudnn").LSTM(65, 128, 2):type(torch.getdefaulttensortype())
  model:add(lstm):add(nn.View(-1, 128)):add(nn.Linear(128, 65))
  model:get(1).gradInput = nil
  local tokens, oneHot = parts.ids(steps * batch, 65, options), torch.Tensor()
  local targets, identity = parts.ids(steps * batch, 65, options), torch.eye(65)
  return {
    model = model,
    inputs = tokens,
    targets = targets,
    feed = function()
      return oneHot:index(identity, 1, tokens):resize(steps, batch, 65), targets
    end,
    criterion = nn.CrossEntropyCriterion(),
    method = optim.rmsprop,
    config = { learningRate = 2e-3, alpha = 0.95 },
  }
end

function builders.vgg16(options)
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
  return parts.classifier(model, torch.randn(options.batch or 64, 3, side, side), 1000, options)
end

function builders.resnet50(options)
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
  return parts.classifier(model, torch.randn(options.batch or 256, 3, side, side), 1000, options)
end

function builders.gpt2(options)
  local narrow, batch, length = options.narrow or 1, options.batch or 16, options.side or 1024
  local vocabulary = 50257 // narrow
  local model = require("gt").nn.GPT({
    vocabulary = (vocabulary + 63) // 64 * 64,
    context = length,
    width = 768 // narrow,
  })
  local tokens = parts.ids(batch * length, vocabulary, options):view(batch, length)
  local targets = parts.ids(batch * length, vocabulary, options)
  local input = { tokens, targets }
  return {
    model = model,
    inputs = tokens,
    targets = targets,
    feed = function()
      return input
    end,
    method = optim.adamw,
    config = { learningRate = 1e-4 },
  }
end

return builders
