-- Trains a small diffusion model on Fashion-MNIST, and writes a sheet of samples with a column for
-- each class. The model and its loss are only forward passes, and gt.grad derives the rest.
--
--   gtrun examples/diffusion.lua [--steps 10000] [--output samples.png] [--cpu] [--data DIR]

local gt, image, nn, optim = require("gt"), require("image"), require("nn"), require("optim")

local opt = require("pl.lapp")([[
Trains a diffusion model, on the GPU where there is one.
  --data (default '/usr/share/datasets/fashion-mnist')  folder of gzipped IDX files
  --steps (default 10000)                               of training
  --batch (default 128)                                 images in a step
  --width (default 32)                                  channels at full size, a multiple of 8
  --output (default 'samples.png')                      the sheet
  --rows (default 8)                                    of samples on it
  --cpu                                                 stay on the CPU
]])

local class = not opt.cpu and pcall(require, "cunn") and "torch.CudaTensor" or "torch.FloatTensor"
torch.setdefaulttensortype(class)
local images = gt.io.readIdx(opt.data .. "/train-images-idx3-ubyte.gz", { -1, 28, 28 })
local labels = gt.io.readIdx(opt.data .. "/train-labels-idx1-ubyte.gz", { images:size(1) })
images, labels = images:type(class):view(-1, 1, 28, 28) / 127.5 - 1, labels:type(class) + 1

local function conv(inputs, outputs, side)
  return nn.SpatialConvolution(inputs, outputs, side, side, 1, 1, side // 2, side // 2)
end

local function newBlock(from, to)
  return { conv(from, to, 3), conv(to, to, 3), time = nn.Linear(64, to), skip = conv(from, to, 1) }
end

local function block(x, condition, p)
  local shift = p.time:forward(condition):view(x:size(1), -1, 1, 1)
  local h = p[1]:forward(gt.silu(gt.groupNorm(x, 8)))
  return p[2]:forward(gt.silu(gt.groupNorm(h, 8) + shift)) + p.skip:forward(x)
end

local w, layers = opt.width, {}
layers.classes, layers.time = nn.LookupTable(10, 64), nn.Linear(64, 64)
layers.first, layers.last = conv(1, w, 3), conv(w, 1, 3)
layers.down = { newBlock(w, w), newBlock(w, 2 * w), newBlock(2 * w, 4 * w), newBlock(4 * w, 4 * w) }
layers.up = { newBlock(6 * w, 2 * w), newBlock(3 * w, w) }

-- A noisy image is cos(angle) image + sin(angle) noise. The U-Net predicts its velocity: the
-- derivative of that by the angle.
local model = gt.nn.Function(function(input, p)
  local x, angle, classes = table.unpack(input)
  local phases = torch.cmul(angle:view(-1, 1), torch.logspace(0, 2, 32))
  local time = p.time:forward(torch.cat(torch.sin(phases), torch.cos(phases)))
  local condition = gt.silu(time + p.classes:forward(classes))
  local large = block(p.first:forward(x), condition, p.down[1])
  local medium = block(gt.avgPool2d(large, 2), condition, p.down[2])
  local h = block(block(gt.avgPool2d(medium, 2), condition, p.down[3]), condition, p.down[4])
  h = block(torch.cat(gt.upsample2d(h, 2), medium, 2), condition, p.up[1])
  h = block(torch.cat(gt.upsample2d(h, 2), large, 2), condition, p.up[2])
  return p.last:forward(gt.silu(h))
end, layers)

local gradient = gt.grad(function(_, picks)
  local clean, angle = images:index(1, picks), torch.rand(opt.batch, 1, 1, 1) * math.pi / 2
  local noise, cos, sin = torch.randn(clean:size()), torch.cos(angle), torch.sin(angle)
  local noisy = torch.cmul(clean, cos) + torch.cmul(noise, sin)
  local wanted = torch.cmul(noise, cos) - torch.cmul(clean, sin)
  return (model:forward({ noisy, angle, labels:index(1, picks) }) - wanted):pow(2):mean()
end)

local weights, gradients = model:getParameters()
local config, bar = {}, gt.log.progress(opt.steps)
for step = 1, opt.steps do
  config.learningRate = 3e-3 * math.min(step / 100, 1 - (step - 1) / opt.steps)
  optim.adam(function()
    gradients:zero()
    local _, loss = gradient({}, torch.LongTensor(opt.batch):random(images:size(1)))
    bar:update(step, { loss = loss })
    return loss, gradients
  end, weights, config)
end

-- Sampling turns pure noise back towards an angle of 0, in 50 small steps.
local turn = math.pi / 2 / 50
local x, classes = torch.randn(10 * opt.rows, 1, 28, 28), torch.range(1, 10):repeatTensor(opt.rows)
for angle = math.pi / 2, turn / 2, -turn do
  x = x * math.cos(turn) - model:forward({ x, torch.Tensor({ angle }), classes }) * math.sin(turn)
end
image.save(opt.output, image.toDisplayTensor({ input = x:clamp(-1, 1), nrow = 10, padding = 2 }))
print("Wrote " .. opt.output)
