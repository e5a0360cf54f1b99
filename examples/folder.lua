-- Trains a small convnet on a folder that has a subfolder of images for each class. Worker threads
-- decode the images. Every tenth one is kept for the test.
--
--   gtrun examples/folder.lua DIR [--epochs 10] [--threads 4] [--checkpoint FILE] [--cpu]

require("nn")
require("optim")
local dir = require("pl.dir")
local gt = require("gt")
local image = require("image")
local lapp = require("pl.lapp")
local paths = require("paths")

local opt = lapp([[
Trains a convnet on the JPEG and PNG files in <folder>/CLASS/.
  <folder> (string)
  --epochs (default 10)      passes over the training images
  --side (default 64)        the images are scaled to this many pixels
  --threads (default 4)      that decode images
  --checkpoint (default '')  a file to save after each epoch, and to resume from
  --cpu                      stay on the CPU
]])
lapp.assert(opt.side >= 8 and opt.side % 1 == 0, "--side takes a whole number from 8")
lapp.assert(paths.dirp(opt.folder), opt.folder .. " is not a folder")

local onGpu = not opt.cpu and pcall(require, "cunn")
local tensorType = onGpu and "torch.CudaTensor" or "torch.FloatTensor"
local indexType = onGpu and "torch.CudaLongTensor" or "torch.LongTensor"

local classes, trainSet, testSet = {}, {}, {}
local folders = dir.getdirectories(opt.folder)
table.sort(folders)
for _, folder in ipairs(folders) do
  local files = require("pl.tablex").filter(dir.getfiles(folder), function(file)
    local name = paths.basename(file):lower()
    return name:find("^[^.].*%.jpe?g$") or name:find("^[^.].*%.png$")
  end)
  table.sort(files)
  classes[#classes + 1] = files[1] and paths.basename(folder)
  for i, file in ipairs(files) do
    table.insert(i % 10 == 2 and testSet or trainSet, { file = file, class = #classes })
  end
end
lapp.assert(#classes >= 2 and testSet[1], "expected at least two subfolders with several images")

---@param set { file: string, class: integer }[]
---@param training boolean
---@return gt.data.Loader
local function loaderOf(set, training)
  local side = opt.side
  return gt.data.loader({
    size = #set,
    sample = function(index) -- runs in a worker, which has its own copy of `set`
      return image.scale(image.load(set[index].file, 3, "byte"), side, side), set[index].class
    end,
    workers = opt.threads,
    types = { tensorType, indexType },
    batchSize = 32,
    shuffle = training,
    padding = training and side // 8 or 0,
    flip = training,
    mean = 128,
    std = 64,
  })
end

local model, channels = nn.Sequential(), 3
for _, width in ipairs({ 16, 32, 64 }) do
  model:add(nn.SpatialConvolution(channels, width, 3, 3, 1, 1, 1, 1))
  model:add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2, 2, 2))
  channels = width
end
model:add(nn.View(-1):setNumInputDims(3)):add(nn.Linear(channels * (opt.side // 8) ^ 2, #classes))
model:type(tensorType)
local criterion = nn.CrossEntropyCriterion():type(tensorType)
local parameters, gradients = model:getParameters()

local trainLoader, testLoader = loaderOf(trainSet, true), loaderOf(testSet, false)
local run = { model = model, optim = {}, data = trainLoader }
print(
  ("%d training and %d test images of: %s"):format(#trainSet, #testSet, table.concat(classes, ", "))
)
if opt.checkpoint ~= "" and gt.checkpoint.resume(opt.checkpoint, run) then
  print("Resuming from " .. opt.checkpoint)
end

for epoch = trainLoader.epoch, opt.epochs do
  local loss, correct = 0, 0
  for batch, inputs, targets in trainLoader:batches() do
    optim.adam(function()
      gradients:zero()
      loss = loss + criterion:forward(model:forward(inputs), targets) * batch.count / #trainSet
      model:backward(inputs, criterion:backward(model.output, targets))
      return criterion.output, gradients
    end, parameters, run.optim)
  end
  for _, inputs, targets in testLoader:batches() do
    correct = correct + select(2, model:forward(inputs):max(2)):eq(targets):sum()
  end
  print(("epoch %d: loss %.4f, test accuracy %.2f%%"):format(epoch, loss, 100 * correct / #testSet))
  if opt.checkpoint ~= "" then
    gt.checkpoint.save(opt.checkpoint, run)
  end
end
