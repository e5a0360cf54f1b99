-- Times an epoch of the MNIST example's network through gt.data, against the same steps on batches
-- that are already on the device. Prints one JSON line.
--
--   gtrun bench/data.lua [IMAGES]

require("cunn")
require("optim")
local gt = require("gt")

local COUNT, BATCH_SIZE, ROUNDS = math.tointeger(tonumber(arg[1] or 60000)), 128, 7
assert(COUNT and COUNT >= 1, "usage: gtrun bench/data.lua [IMAGES]")

local model = nn.Sequential()
for _, channels in ipairs({ { 1, 32 }, { 32, 64 } }) do
  model:add(nn.SpatialConvolution(channels[1], channels[2], 3, 3, 1, 1, 1, 1))
  model:add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2, 2, 2))
end
model:add(nn.View(3136):setNumInputDims(3)):add(nn.Dropout(0.2))
model:add(nn.Linear(3136, 128)):add(nn.ReLU(true)):add(nn.Linear(128, 10)):cuda()
model:get(1).gradInput = nil
local criterion, optimState = nn.CrossEntropyCriterion():cuda(), {}
local parameters, gradients = model:getParameters()

---@param inputs torch.Tensor
---@param targets torch.Tensor
local function step(inputs, targets)
  optim.adam(function()
    gradients:zero()
    local loss = criterion:forward(model:forward(inputs), targets)
    model:backward(inputs, criterion:backward(model.output, targets))
    return loss, gradients
  end, parameters, optimState)
end

local images = torch.ByteTensor(COUNT, 1, 28, 28):random(0, 255)
local labels = torch.LongTensor(COUNT):random(10)

---@param augmented boolean
---@return function epoch
local function throughLoader(augmented)
  local loader = gt.data.loader({
    tensors = { images, labels },
    types = { "torch.CudaTensor", "torch.CudaLongTensor" },
    batchSize = BATCH_SIZE,
    mean = 128,
    std = 74,
    padding = augmented and 2 or 0,
    flip = augmented,
  })
  return function()
    for _, inputs, targets in loader:batches() do
      step(inputs, targets)
    end
  end
end

---@return function epoch of as many steps, of the same sizes
local function bare()
  local inputs = torch.CudaTensor(BATCH_SIZE, 1, 28, 28):normal()
  local targets = torch.CudaLongTensor(BATCH_SIZE):random(10)
  local rest = COUNT % BATCH_SIZE
  return function()
    for _ = 1, COUNT // BATCH_SIZE do
      step(inputs, targets)
    end
    if rest > 0 then
      step(inputs:narrow(1, 1, rest), targets:narrow(1, 1, rest))
    end
  end
end

-- The three take turns. Two rounds warm them up, and the median of the others counts.
local epochs, times = { bare(), throughLoader(false), throughLoader(true) }, torch.Tensor(ROUNDS, 3)
for round = -1, ROUNDS do
  for which, epoch in ipairs(epochs) do
    local timer = torch.Timer()
    epoch()
    cutorch.synchronize()
    times[math.max(round, 1)][which] = timer:time().real * 1000
  end
end
local ms = times:median(1)[1]
local line = '{"device": "%s", "bare_ms": %.1f, "loader_ms": %.1f, "ratio": %.3f, '
  .. '"augmented_ms": %.1f, "augmented_ratio": %.3f}'
print(
  line:format(cutorch.getDeviceProperties().name, ms[1], ms[2], ms[2] / ms[1], ms[3], ms[3] / ms[1])
)
