-- A training run that saves after every step: FILE TYPE STEPS. Says when it has begun.

require("cunn")
require("optim")
local gt = require("gt")

local file, class, steps = arg[1], arg[2], tonumber(arg[3])
gt.setDeterministic(true)
torch.manualSeed(1)

local images, labels = torch.ByteTensor(50, 1, 6, 6):random(0, 255), torch.LongTensor(50):random(3)
local loader = gt.data.loader({
  tensors = { images, labels },
  types = { class, class:find("Cuda") and "torch.CudaLongTensor" or nil },
  batchSize = 8,
  dropLast = true,
  padding = 1,
  flip = true,
  std = 255,
})
local model = nn.Sequential()
model:add(nn.SpatialConvolution(1, 4, 3, 3)):add(nn.SpatialBatchNormalization(4)):add(nn.ReLU())
model:add(nn.View(64)):add(nn.Dropout(0.3)):add(nn.Linear(64, 3)):type(class)
local criterion = nn.CrossEntropyCriterion():type(class)
local parameters, gradients = model:getParameters()
local parts = { model = model, optim = {}, data = loader }
gt.checkpoint.resume(file, parts)

local first = loader.step + 1
while loader.step < steps do
  local batch, inputs, targets = loader:next()
  parts.optim.learningRate = torch.uniform(1e-3, 1e-2)
  optim.adam(function()
    gradients:zero()
    local loss = criterion:forward(model:forward(inputs), targets)
    model:backward(inputs, criterion:backward(model.output, targets))
    return loss, gradients
  end, parameters, parts.optim)
  gt.checkpoint.save(file, parts)
  if batch.step == first then
    io.stdout:write("begun\n"):flush()
  end
end
