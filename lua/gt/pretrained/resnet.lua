-- timm's plain ResNets, as stock nn layers.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local nn, torch = require("nn"), require("torch")

local resnet = {}

---The blocks in each stage, and by how much a block widens: 4 is a bottleneck.
---@type table<string, { layers: integer[], expansion: integer }>
resnet.ARCHITECTURES = {
  resnet18 = { layers = { 2, 2, 2, 2 }, expansion = 1 },
  resnet34 = { layers = { 3, 4, 6, 3 }, expansion = 1 },
  resnet50 = { layers = { 3, 4, 6, 3 }, expansion = 4 },
  resnet101 = { layers = { 3, 4, 23, 3 }, expansion = 4 },
  resnet152 = { layers = { 3, 8, 36, 3 }, expansion = 4 },
}

local STEM_PLANES, COUNT = 64, fields.whole(1)
local STATISTICS = { "weight", "bias", "running_mean", "running_var" }

---Adds a convolution and its batch normalisation.
---@param into nn.Sequential
---@param weights gt.pretrained.Weights
---@param names string[] of the two
---@param inputs integer
---@param outputs integer
---@param side integer
---@param stride integer
---@return nn.Sequential into
local function addNormalized(into, weights, names, inputs, outputs, side, stride)
  local kernel = weights:take(names[1] .. ".weight", { outputs, inputs, side, side })
  local convolution = nn.SpatialConvolution(inputs, outputs, side, side, stride, stride, side // 2)
  convolution:noBias().weight:copy(kernel)
  convolution.savedAs = { { name = names[1] } }
  local norm = nn.SpatialBatchNormalization(outputs)
  norm.savedAs = { { name = names[2] } }
  for _, field in ipairs(STATISTICS) do
    norm[field]:copy(weights:take(names[2] .. "." .. field, { outputs }))
  end
  return into:add(convolution):add(norm)
end

---@param weights gt.pretrained.Weights
---@param prefix string
---@param inputs integer
---@param width integer
---@param expansion integer
---@param stride integer
---@return nn.Sequential
local function block(weights, prefix, inputs, width, expansion, stride)
  local outputs, branch, planes = width * expansion, nn.Sequential(), inputs
  local plan = expansion == 1 and { { width, 3, stride }, { width, 3, 1 } }
    or { { width, 1, 1 }, { width, 3, stride }, { outputs, 1, 1 } }
  for i, layer in ipairs(plan) do
    local names = { prefix .. "conv" .. i, prefix .. "bn" .. i }
    addNormalized(branch, weights, names, planes, layer[1], layer[2], layer[3])
    if i < #plan then
      branch:add(nn.ReLU(true))
    end
    planes = layer[1]
  end
  local names = { prefix .. "downsample.0", prefix .. "downsample.1" }
  local shortcut = stride == 1 and inputs == outputs and nn.Identity()
    or addNormalized(nn.Sequential(), weights, names, inputs, outputs, 1, stride)
  return nn.Sequential()
    :add(nn.ConcatTable():add(branch):add(shortcut))
    :add(nn.CAddTable(true))
    :add(nn.ReLU(true))
end

---@param config table
---@param place string
---@return table settings
local function configure(config, place)
  local architecture = resnet.ARCHITECTURES[config.architecture]
  local top = fields.pick(place, config, {
    num_classes = { COUNT, 1000 },
    global_pool = { fields.oneOf("avg"), "avg" },
    model_args = { fields.table, {} },
  })
  local settings = fields.options(place .. ": model_args", top.model_args, {
    layers = { fields.list(COUNT, 4), architecture.layers },
    channels = { fields.list(COUNT, 4), { 64, 128, 256, 512 } },
    in_chans = { COUNT, 3 },
    num_classes = { COUNT, top.num_classes },
  })
  settings.expansion = architecture.expansion
  return settings
end

---@param settings table
---@param weights gt.pretrained.Weights
---@return nn.Sequential
local function build(settings, weights)
  local model, planes = nn.Sequential(), STEM_PLANES
  addNormalized(model, weights, { "conv1", "bn1" }, settings.in_chans, planes, 7, 2)
  model:add(nn.ReLU(true)):add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
  for stage, width in ipairs(settings.channels) do
    local blocks = nn.Sequential()
    for i = 1, settings.layers[stage] do
      local prefix, stride = ("layer%d.%d."):format(stage, i - 1), stage > 1 and i == 1 and 2 or 1
      blocks:add(block(weights, prefix, planes, width, settings.expansion, stride))
      planes = width * settings.expansion
    end
    model:add(blocks)
  end
  local weight = weights:take("fc.weight", { settings.num_classes, planes })
  local classifier = nn.Linear(planes, settings.num_classes)
  classifier.weight:copy(weight)
  classifier.bias:copy(weights:take("fc.bias", { settings.num_classes }))
  classifier.savedAs = { { name = "fc" } }
  weights:finish("%.num_batches_tracked$")
  return model:add(nn.View(planes, -1):setNumInputDims(3)):add(nn.Mean(2, 2)):add(classifier)
end

---@param from gt.pretrained.Source
---@param options table the caller's
---@param config table
---@param place string
---@return nn.Sequential
function resnet.load(from, options, config, place)
  if options.dropout or options.head then
    errors.raise("%s: a ResNet has no %s", from.op, options.dropout and "dropout" or "other head")
  end
  local settings, random = configure(config, place), torch.getRNGState()
  local _ <close> = setmetatable({}, {
    __close = function() -- the layers draw weights, which is not the caller's concern
      torch.setRNGState(random)
    end,
  })
  local model = build(settings, require("gt.pretrained.weights").of(from))
  local classes = type(options.classes) == "table" and #options.classes or options.classes
  if classes and (classes ~= settings.num_classes or type(options.classes) == "table") then
    torch.setRNGState(random)
    local classifier = nn.Linear(model:get(#model).weight:size(2), classes)
    classifier.savedAs, random = { { name = "fc" } }, torch.getRNGState()
    model:remove()
    model:add(classifier)
  end
  model:get(#model).forTask = true
  return model
end

return resnet
