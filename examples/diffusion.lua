-- Trains a small diffusion model on Fashion-MNIST, and writes a sheet of samples with a column for
-- each class. The model is a plain function of its parameters, and gt.grad derives the rest.
--
--   gtrun examples/diffusion.lua [--steps 10000] [--output samples.png] [--cpu] [--data DIR]

require("optim")
local gt, image = require("gt"), require("image")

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

local onGpu = not opt.cpu and pcall(require, "cutorch")
local class = onGpu and "torch.CudaTensor" or "torch.FloatTensor"
local images = gt.io.readIdx(opt.data .. "/train-images-idx3-ubyte.gz", { -1, 28, 28 })
local labels = gt.io.readIdx(opt.data .. "/train-labels-idx1-ubyte.gz", { images:size(1) })
images = images:type(class):view(-1, 1, 28, 28):div(127.5):add(-1)
labels = labels:type(onGpu and "torch.CudaLongTensor" or "torch.LongTensor"):add(1)
torch.setdefaulttensortype(class)

local function layer(outputs, ...)
  local weight = torch.randn(outputs, ...)
  return { weight = weight:div(math.sqrt(3 * weight[1]:nElement())), bias = torch.zeros(outputs) }
end

local function newBlock(inputs, outputs)
  local first, second = layer(outputs, inputs, 3, 3), layer(outputs, outputs, 3, 3)
  return { first, second, time = layer(outputs, 64), skip = layer(outputs, inputs, 1, 1) }
end

local function conv(x, p)
  return gt.conv2d(x, p.weight, p.bias, { padding = p.weight:size(3) // 2 })
end

local function block(x, condition, p)
  local shift = gt.linear(condition, p.time.weight, p.time.bias):view(x:size(1), -1, 1, 1)
  local h = conv(gt.silu(gt.groupNorm(x, 8)), p[1])
  return conv(gt.silu(gt.groupNorm(h, 8) + shift), p[2]) + conv(x, p.skip)
end

local function doubled(x)
  local n, channels, side = x:size(1), x:size(2), x:size(3)
  local pixels = x:view(n, channels, side, 1, side, 1):expand(n, channels, side, 2, side, 2)
  return pixels:reshape(n, channels, 2 * side, 2 * side)
end

local w = opt.width
local parameters = {
  classes = torch.randn(10, 64),
  time = layer(64, 64),
  first = layer(w, 1, 3, 3),
  down = { newBlock(w, w), newBlock(w, 2 * w), newBlock(2 * w, 4 * w), newBlock(4 * w, 4 * w) },
  up = { newBlock(6 * w, 2 * w), newBlock(3 * w, w) },
  last = layer(1, w, 3, 3),
}
local frequencies = torch.logspace(0, 2, 32)

-- A noisy image is cos(angle) image + sin(angle) noise. The U-Net predicts its velocity: the
-- derivative of that by the angle.
local function velocity(p, x, angle, classes)
  local phases = torch.cmul(angle:view(-1, 1), frequencies)
  local time =
    gt.linear(torch.cat(torch.sin(phases), torch.cos(phases)), p.time.weight, p.time.bias)
  local condition = gt.silu(time + p.classes:index(1, classes))
  local large = block(conv(x, p.first), condition, p.down[1])
  local medium = block(gt.avgPool2d(large, 2), condition, p.down[2])
  local h = block(block(gt.avgPool2d(medium, 2), condition, p.down[3]), condition, p.down[4])
  h = block(torch.cat(doubled(h), medium, 2), condition, p.up[1])
  h = block(torch.cat(doubled(h), large, 2), condition, p.up[2])
  return conv(gt.silu(h), p.last)
end

local gradient = gt.grad(function(p, picks, angle, noise)
  local clean, cos, sin = images:index(1, picks), torch.cos(angle), torch.sin(angle)
  local noisy = torch.cmul(clean, cos) + torch.cmul(noise, sin)
  local wanted = torch.cmul(noise, cos) - torch.cmul(clean, sin)
  return (velocity(p, noisy, angle, labels:index(1, picks)) - wanted):pow(2):mean()
end)

local weights, config = gt.flatten(parameters), {}
local picks, angles, noise = labels.new(opt.batch), torch.Tensor(opt.batch, 1, 1, 1), torch.Tensor()
local total = torch.zeros(1)
for step = 1, opt.steps do
  config.learningRate = 3e-3 * math.min(step / 100, 1 - (step - 1) / opt.steps)
  optim.adam(function()
    noise:randn(opt.batch, 1, 28, 28)
    local gradients, loss =
      gradient(parameters, picks:random(images:size(1)), angles:uniform(0, math.pi / 2), noise)
    total:add(loss)
    return loss, gt.flatten(gradients)
  end, weights, config)
  if step % 500 == 0 or step == opt.steps then
    print(("step %d: loss %.4f"):format(step, total[1] / ((step - 1) % 500 + 1)))
    total:zero()
  end
end

-- Sampling turns pure noise back towards an angle of 0, in small steps.
local TURNS = 50
local predict, turn = gt.trace(velocity), math.pi / 2 / TURNS
local x, classes =
  torch.randn(10 * opt.rows, 1, 28, 28), labels.new():range(1, 10):repeatTensor(opt.rows)
for left = TURNS, 1, -1 do
  x = x * math.cos(turn)
    - predict(parameters, x, torch.Tensor({ left * turn }), classes) * math.sin(turn)
end
torch.setdefaulttensortype("torch.FloatTensor")
image.save(
  opt.output,
  image.toDisplayTensor({ input = x:clamp(-1, 1):float(), nrow = 10, padding = 2 })
)
print("Wrote " .. opt.output)
