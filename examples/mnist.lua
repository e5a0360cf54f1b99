-- Trains a small convnet on Fashion-MNIST, or on any data set in the same four IDX files.
--
--   gtrun examples/mnist.lua [--epochs 5] [--precision half] [--cpu] [--data DIR]
--   mpirun -n 2 gtrun examples/mnist.lua

require("nn")
require("optim")
local gt = require("gt")
local lapp = require("pl.lapp")
local paths = require("paths")
local xlua = require("xlua")

local opt = lapp([[
Trains a convnet on an MNIST-style data set, on the GPU where there is one.
  --data (default '/usr/share/datasets/fashion-mnist')  folder of IDX files, gzipped or not
  --epochs (default 5)                                  passes over the training images
  --precision (default float)                           float, half or bfloat16
  --limit (default 0)                                   use only so many images of each set
  --cpu                                                 stay on the CPU
]])
lapp.assert(opt.epochs >= 1 and opt.epochs % 1 == 0, "--epochs takes a whole number from 1")
lapp.assert(opt.limit >= 0 and opt.limit % 1 == 0, "--limit takes a whole number, or 0 for all")

local KINDS = { float = "Float", half = "Half", bfloat16 = "BFloat16" }
local kind = KINDS[opt.precision]
lapp.assert(kind, "--precision takes float, half or bfloat16")

local BATCH_SIZE, TEST_BATCH_SIZE, LEARNING_RATE = 128, 500, 3e-3

-- Without mpirun this is rank 1 of 1. The ranks share each batch, and only the first one speaks.
local rank, ranks = gt.dist.init({ cpu = opt.cpu })
local seed = gt.dist.exchange(torch.initialSeed())[1]
torch.manualSeed(seed + rank - 1)

---@param format string
---@param ... any
local function say(format, ...)
  if rank == 1 then
    print(format:format(...))
  end
end

---@return boolean onGpu
local function chooseDevice()
  local usable, problem = false, nil
  if not opt.cpu then
    usable, problem = pcall(require, "cunn")
  end
  if usable then
    local device = cutorch.getDevice()
    say("Using device %d, %s", device, cutorch.getDeviceProperties(device).name)
  else
    local why = problem and (problem:match("no usable GPU.*") or problem)
    say("Using the CPU (%s)", why or "--cpu was given")
  end
  return usable
end

local onGpu = chooseDevice()
local cudaType = kind == "Float" and "torch.CudaTensor" or "torch.Cuda" .. kind .. "Tensor"
local tensorType = onGpu and cudaType or "torch." .. kind .. "Tensor"
local indexType = onGpu and "torch.CudaLongTensor" or "torch.LongTensor"

---@param name string
---@return string file
local function find(name)
  local file = paths.concat(opt.data, name)
  for _, candidate in ipairs({ file, file .. ".gz" }) do
    if paths.filep(candidate) then
      return candidate
    end
  end
  local remedy = "install Debian's dataset-fashion-mnist, or pass --data DIR"
  error(("expected %s or %s.gz in %s; %s"):format(name, name, opt.data, remedy), 0)
end

---@param prefix string
---@param height integer -1 for any
---@param width integer
---@return { images: torch.Tensor, labels: torch.Tensor } set with labels counted from 1
local function readSet(prefix, height, width)
  local imageFile, labelFile =
    find(prefix .. "-images-idx3-ubyte"), find(prefix .. "-labels-idx1-ubyte")
  local images = gt.io.readIdx(imageFile, { -1, height, width })
  if images:dim() == 0 or math.min(images:size(2), images:size(3)) < 4 then
    error(imageFile .. ": expected images of at least 4x4 pixels, got none of that size", 0)
  end
  local labels = gt.io.readIdx(labelFile, { images:size(1) })
  local count = opt.limit > 0 and math.min(opt.limit, images:size(1)) or images:size(1)
  return {
    images = images:narrow(1, 1, count):view(count, 1, images:size(2), images:size(3)),
    labels = labels:narrow(1, 1, count):long():add(1),
  }
end

local trainSet = readSet("train", -1, -1)
local height, width = trainSet.images:size(3), trainSet.images:size(4)
local testSet = readSet("t10k", height, width)
local classes = math.max(trainSet.labels:max(), testSet.labels:max())

local pixels = trainSet.images:narrow(1, 1, math.min(10000, trainSet.images:size(1))):float()
local mean, deviation = pixels:mean(), pixels:std()

---A worker thread gathers the batches; they are normalised on the device.
---@param set { images: torch.Tensor, labels: torch.Tensor }
---@param batchSize integer
---@return gt.data.Loader
local function loaderOf(set, batchSize)
  return gt.data.loader({
    tensors = { set.images, set.labels },
    types = { tensorType, indexType },
    batchSize = batchSize,
    shuffle = set == trainSet,
    seed = seed,
    mean = mean,
    std = deviation > 0 and deviation or 1,
    rank = rank,
    ranks = ranks,
  })
end

local trainLoader, testLoader = loaderOf(trainSet, BATCH_SIZE), loaderOf(testSet, TEST_BATCH_SIZE)

local features = 64 * (height // 4) * (width // 4)
local model = nn.Sequential()
model:add(nn.SpatialConvolution(1, 32, 3, 3, 1, 1, 1, 1))
model:add(nn.ReLU(true))
model:add(nn.SpatialMaxPooling(2, 2, 2, 2))
model:add(nn.SpatialConvolution(32, 64, 3, 3, 1, 1, 1, 1))
model:add(nn.ReLU(true))
model:add(nn.SpatialMaxPooling(2, 2, 2, 2))
model:add(nn.View(features):setNumInputDims(3))
model:add(nn.Dropout(0.2))
model:add(nn.Linear(features, 128))
model:add(nn.ReLU(true))
model:add(nn.Linear(128, classes))
model:type(tensorType)
model:get(1).gradInput = nil -- nothing needs the gradient of the images
model = gt.dist.DataParallel(model)

local criterion = nn.CrossEntropyCriterion():type(tensorType)
local parameters, gradients = model:getParameters()
local optimState = {}

---@return number loss averaged over the images
local function train()
  model:training()
  local total = 0
  for batch, inputs, targets in trainLoader:batches() do
    local function evaluate()
      gradients:zero()
      local outputs = model:forward(inputs)
      local loss = criterion:forward(outputs, targets)
      model:backward(inputs, criterion:backward(outputs, targets))
      return loss, gradients
    end
    optimState.learningRate = LEARNING_RATE * (1 - (batch.step - 1) / (#trainLoader * opt.epochs))
    local _, losses = optim.adam(evaluate, parameters, optimState)
    total = total + losses[1] * batch.weight
    if rank == 1 then
      xlua.progress(batch.number, #trainLoader)
    end
  end
  return gt.dist.allReduce(total) / trainSet.labels:size(1)
end

---@return number percent of the test images that the model gets right
local function test()
  model:evaluate()
  local correct = 0
  for batch, inputs, targets in testLoader:batches() do
    local _, guesses = model:forward(inputs):max(2)
    correct = correct + guesses:eq(targets):sum() / batch.count * batch.weight
  end
  return 100 * gt.dist.allReduce(correct) / testSet.labels:size(1)
end

say(
  "%d training and %d test images of %dx%d in %d classes; %d weights in a %s%s",
  trainSet.labels:size(1),
  testSet.labels:size(1),
  height,
  width,
  classes,
  parameters:nElement(),
  tensorType,
  ranks > 1 and (" on each of %d ranks"):format(ranks) or ""
)
for epoch = 1, opt.epochs do
  local timer = torch.Timer()
  local loss = train()
  local accuracy = test()
  say("epoch %d: loss %.4f, test accuracy %.2f%%, %.1f s", epoch, loss, accuracy, timer:time().real)
end
