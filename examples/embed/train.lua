-- Trains a small convnet to tell four shapes apart, and saves it for classify.c.
--
--   gtrun train.lua shapes.t7

require("nn")
require("optim")

local SIDE, BATCH_SIZE, STEPS = 16, 32, 120

---Whether a pixel, counted from the centre, belongs to each shape. classify.c has the same order.
---@type (fun(x: integer, y: integer, radius: integer): boolean)[]
local SHAPES = {
  function(x, y, radius) -- disc
    return x * x + y * y <= radius * radius
  end,
  function(x, y, radius) -- frame
    return math.max(math.abs(x), math.abs(y)) == radius
  end,
  function(x, y, radius) -- plus
    return x * y == 0 and math.abs(x + y) <= radius
  end,
  function(x, y, radius) -- cross
    return math.abs(x) == math.abs(y) and math.abs(x) <= radius
  end,
}

local images = torch.FloatTensor(BATCH_SIZE, 1, SIDE, SIDE)
local labels = torch.LongTensor(BATCH_SIZE)

local function drawBatch()
  images:uniform(0, 0.2)
  labels:random(#SHAPES)
  for i = 1, BATCH_SIZE do
    local covers, radius = SHAPES[labels[i]], torch.random(3, 5)
    local row, column = torch.random(6, 11), torch.random(6, 11)
    for y = -radius, radius do
      local pixels = images[i][1][row + y]
      for x = -radius, radius do
        pixels[column + x] = covers(x, y, radius) and 1 or pixels[column + x]
      end
    end
  end
end

local model = nn.Sequential()
model:add(nn.SpatialConvolution(1, 16, 5, 5))
model:add(nn.ReLU(true))
model:add(nn.SpatialMaxPooling(SIDE - 4, SIDE - 4))
model:add(nn.View(16):setNumInputDims(3))
model:add(nn.Linear(16, #SHAPES))
model:float()

local criterion = nn.CrossEntropyCriterion():float()
local parameters, gradients = model:getParameters()
local config = { learningRate = 0.02 }
for _ = 1, STEPS do
  drawBatch()
  optim.adam(function()
    gradients:zero()
    local loss = criterion:forward(model:forward(images), labels)
    model:backward(images, criterion:backward(model.output, labels))
    return loss, gradients
  end, parameters, config)
end

local file = arg[1] or "shapes.t7"
torch.save(file, model:add(nn.SoftMax():float()):clearState())
print(("saved %s, with a last loss of %.3f"):format(file, criterion.output))
