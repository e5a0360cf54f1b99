-- The workloads that are written as most Torch7 scripts are: built in float on the CPU, with each
-- layer's default weights, and then converted to their type.

require("nn")
require("nngraph")
require("optim")
local parts = require("./parts")

---Adds a convolution that keeps the size at stride 1, and a batch normalisation.
---@param model nn.Sequential
---@param inputs integer
---@param outputs integer
---@param side integer
---@param stride? integer
---@param groups? integer
---@return nn.Sequential model
local function addNormalized(model, inputs, outputs, side, stride, groups)
  local step, pad, Convolution = stride or 1, side // 2, require("cudnn").SpatialConvolution
  model:add(Convolution(inputs, outputs, side, side, step, step, pad, pad, groups):noBias())
  return model:add(nn.SpatialBatchNormalization(outputs))
end

---Adds global average pooling, and the layer that gives the logits.
---@param model nn.Sequential
---@param side integer
---@param planes integer
---@param classes integer
---@param dropout? number
local function addHead(model, side, planes, classes, dropout)
  model:add(nn.SpatialAveragePooling(side, side)):add(nn.View(planes):setNumInputDims(3))
  if dropout then
    model:add(nn.Dropout(dropout))
  end
  model:add(nn.Linear(planes, classes))
end

---@type table<string, fun(options: bench.Options): bench.Workload>
local builders = {}

-- ResNet-18 for CIFAR-10. Its batch stays on the host, and each step makes new Cuda tensors of it.
function builders.resnet18_default(options)
  local model, planes = nn.Sequential(), 64
  addNormalized(model, 3, planes, 3):add(nn.ReLU(true))
  for stage, outputs in ipairs({ 64, 128, 256, 512 }) do
    for block = 1, 2 do
      local stride, branch = block == 1 and stage > 1 and 2 or 1, nn.Sequential()
      addNormalized(branch, planes, outputs, 3, stride):add(nn.ReLU(true))
      addNormalized(branch, outputs, outputs, 3)
      local shortcut = stride == 1 and nn.Identity()
        or addNormalized(nn.Sequential(), planes, outputs, 1, stride)
      model:add(nn.ConcatTable():add(branch):add(shortcut))
      model:add(nn.CAddTable(true)):add(nn.ReLU(true))
      planes = outputs
    end
  end
  addHead(model, 4, planes, 10)
  local images = torch.randn(options.batch or 128, 3, 32, 32)
  local workload = parts.classifier(model, images, 10, { cpu = true })
  if not options.cpu then
    function workload.feed()
      return images:cuda(), workload.targets:cuda()
    end
  end
  return workload
end

-- Each stage's expansion, output planes, blocks and first stride.
local MOBILENET_STAGES = {
  { 1, 16, 1, 1 },
  { 6, 24, 2, 2 },
  { 6, 32, 3, 2 },
  { 6, 64, 4, 2 },
  { 6, 96, 3, 1 },
  { 6, 160, 3, 2 },
  { 6, 320, 1, 1 },
}

function builders.mobilenet_v2(options)
  local model, planes = nn.Sequential(), 32
  addNormalized(model, 3, planes, 3, 2):add(nn.ReLU6(true))
  for _, stage in ipairs(MOBILENET_STAGES) do
    local expansion, outputs, blocks, firstStride = table.unpack(stage)
    for block = 1, blocks do
      local stride, inner = block == 1 and firstStride or 1, planes * expansion
      local branch = nn.Sequential()
      if expansion > 1 then
        addNormalized(branch, planes, inner, 1):add(nn.ReLU6(true))
      end
      addNormalized(branch, inner, inner, 3, stride, inner):add(nn.ReLU6(true))
      addNormalized(branch, inner, outputs, 1)
      if stride == 1 and planes == outputs then
        model:add(nn.ConcatTable():add(branch):add(nn.Identity())):add(nn.CAddTable(true))
      else
        model:add(branch)
      end
      planes = outputs
    end
  end
  addNormalized(model, planes, 1280, 1):add(nn.ReLU6(true))
  addHead(model, 7, 1280, 1000, 0.2)
  return parts.classifier(model, torch.randn(options.batch or 128, 3, 224, 224), 1000, options)
end

-- The generator of pix2pix, with an L1 loss.
function builders.unet(options)
  local batch, widths = options.batch or 16, { 64, 128, 256, 512, 512, 512, 512, 512 }
  local first = nn.SpatialConvolution(3, widths[1], 4, 4, 2, 2, 1, 1)
  local down = { first() }
  for i = 2, 8 do
    down[i] = down[i - 1]
      - nn.LeakyReLU(0.2, true)
      - nn.SpatialConvolution(widths[i - 1], widths[i], 4, 4, 2, 2, 1, 1)
    if i < 8 then
      down[i] = down[i] - nn.SpatialBatchNormalization(widths[i])
    end
  end
  local up, planes = down[8], widths[8]
  for i = 7, 1, -1 do
    up = up
      - nn.ReLU(true)
      - nn.SpatialFullConvolution(planes, widths[i], 4, 4, 2, 2, 1, 1)
      - nn.SpatialBatchNormalization(widths[i])
    if i >= 5 then
      up = up - nn.Dropout(0.5)
    end
    up, planes = { up, down[i] } - nn.JoinTable(2), 2 * widths[i]
  end
  up = up - nn.ReLU(true) - nn.SpatialFullConvolution(planes, 3, 4, 4, 2, 2, 1, 1) - nn.Tanh()
  first.gradInput = nil
  return {
    model = nn.gModule({ down[1] }, { up }),
    inputs = torch.randn(batch, 3, 256, 256),
    targets = torch.Tensor(batch, 3, 256, 256):uniform(-1, 1),
    criterion = nn.AbsCriterion(),
    method = optim.adam,
    config = { learningRate = 2e-4, beta1 = 0.5 },
  }
end

-- Unlike the resnet50 of direct.lua, it has no layer that works in place.
function builders.resnet50_bf16(options)
  local model, planes = nn.Sequential(), 64
  addNormalized(model, 3, planes, 7, 2):add(nn.ReLU()):add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
  for stage, blocks in ipairs({ 3, 4, 6, 3 }) do
    local width = 32 << stage
    for block = 1, blocks do
      local stride, branch = block == 1 and stage > 1 and 2 or 1, nn.Sequential()
      addNormalized(branch, planes, width, 1):add(nn.ReLU())
      addNormalized(branch, width, width, 3, stride):add(nn.ReLU())
      addNormalized(branch, width, 4 * width, 1)
      local shortcut = block > 1 and nn.Identity()
        or addNormalized(nn.Sequential(), planes, 4 * width, 1, stride)
      model:add(nn.ConcatTable():add(branch):add(shortcut)):add(nn.CAddTable()):add(nn.ReLU())
      planes = 4 * width
    end
  end
  addHead(model, 7, planes, 1000)
  return parts.classifier(model, torch.randn(options.batch or 128, 3, 224, 224), 1000, options)
end

-- A transformer of six blocks from primitive layers, with no fused norm, attention or gated unit.
-- Activations are (batch * positions) x width.
function builders.handmade_block(options)
  local batch, width, heads, length, size, hidden = options.batch or 32, 512, 8, 256, 64, 1408
  local function norm(x)
    local centred = { x, x - nn.Mean(2) - nn.Replicate(width, 2) } - nn.CSubTable()
    local variance = centred - nn.Square() - nn.Mean(2)
    local scale = variance - nn.AddConstant(1e-5) - nn.Power(-0.5) - nn.Replicate(width, 2)
    local gain, shift = nn.CMul(1, width), nn.CAdd(1, width)
    gain.weight:fill(1)
    shift.bias:zero()
    return { centred, scale } - nn.CMulTable() - gain - shift
  end
  local function attention(x)
    local function project()
      local byHead = x - nn.Linear(width, width) - nn.View(-1, length, heads, size)
      return byHead - nn.Transpose({ 2, 3 }) - nn.View(-1, length, size)
    end
    local q, k, v = project(), project(), project()
    local scores = { q, k } - nn.MM(false, true) - nn.MulConstant(size ^ -0.5, true)
    local probabilities = scores - nn.View(-1, length) - nn.SoftMax() - nn.View(-1, length, length)
    local mixed = { probabilities, v } - nn.MM() - nn.View(-1, heads, length, size)
    return mixed - nn.Transpose({ 2, 3 }) - nn.View(-1, width) - nn.Linear(width, width)
  end
  local function swiglu(x)
    local gate = x - nn.Linear(width, hidden)
    local gated = { gate, gate - nn.Sigmoid(), x - nn.Linear(width, hidden) } - nn.CMulTable()
    return gated - nn.Linear(hidden, width)
  end
  local first = nn.Linear(width, width)
  local input = first()
  local x = input
  for _ = 1, 6 do
    x = { x, attention(norm(x)) } - nn.CAddTable()
    x = { x, swiglu(norm(x)) } - nn.CAddTable()
  end
  x = norm(x) - nn.View(-1, length, width) - nn.Mean(2) - nn.Linear(width, 1000)
  first.gradInput = nil
  return {
    model = nn.gModule({ input }, { x }),
    inputs = torch.randn(batch * length, width),
    targets = parts.ids(batch, 1000, options),
    criterion = nn.CrossEntropyCriterion(),
    method = optim.adamw,
    config = { learningRate = 1e-4 },
  }
end

return builders
