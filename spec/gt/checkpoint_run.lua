-- A training run that saves after every step: FILE TYPE STEPS [plain]. Says when it has begun.
-- A plain one has nothing that depends on how ranks divide a batch.

require("cunn")
require("optim")
local gt = require("gt")

local file, class, steps = arg[1], arg[2], tonumber(arg[3])
local plain, rank, ranks = arg[4], gt.dist.init({ cpu = true })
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
  rank = rank,
  ranks = ranks,
})
local model = nn.Sequential()
model:add(nn.SpatialConvolution(1, 4, 3, 3)):add(nn.SpatialBatchNormalization(4)):add(nn.ReLU())
model:add(nn.View(64)):add(nn.Dropout(0.3)):add(nn.Linear(64, 3)):type(class)
if plain then
  model:remove(5)
  model:remove(2)
else
  torch.manualSeed(rank)
end
local criterion = nn.CrossEntropyCriterion():type(class)
local parallel, adam = gt.dist.DataParallel(model), gt.dist.sharded(optim.adam)
local parameters, gradients = parallel:getParameters()
local parts = { model = model, optim = {}, data = loader }
gt.checkpoint.resume(file, parts)

local first = loader.step + 1
while loader.step < steps do
  local batch, inputs, targets = loader:next()
  parts.optim.learningRate = 1e-2 / batch.step
  adam(function()
    gradients:zero()
    local loss = criterion:forward(parallel:forward(inputs), targets)
    parallel:backward(inputs, criterion:backward(model.output, targets))
    return loss, gradients
  end, parameters, parts.optim)
  gt.checkpoint.save(file, parts)
  if batch.step == first then
    io.stdout:write("begun\n"):flush()
  end
end
