-- Times a training step that is written with gt.grad, and prints the JSON line that steps.lua does.
-- convnet and resnet50 are those of workloads.lua; pytorch_grad.py has mlp.

local core = require("gtrun.core")
local gt = require("gt")
local lapp = require("pl.lapp")
local report = require("./report")
require("optim")

local opt = lapp([[
Times a training step that is written with gt.grad.
  --batch (optional number)  instead of the workload's own
  --trace (optional string)  then profile one more step, into this file
  <workload> (mlp|convnet|resnet50|handmade_block)  mlp runs on the CPU
]])

---@class bench.GradWorkload
---@field parameters table
---@field loss fun(parameters: table, inputs: torch.Tensor, labels: torch.Tensor): torch.Tensor
---@field inputs torch.Tensor
---@field classes integer
---@field method function of optim
---@field config table

local MOMENTUM = { learningRate = 1e-3, momentum = 0.9, dampening = 0 }

---@param inputs integer
---@param outputs integer
---@return { weight: torch.Tensor, bias: torch.Tensor }
local function dense(inputs, outputs)
  local bound = inputs ^ -0.5
  return {
    weight = torch.Tensor(outputs, inputs):uniform(-bound, bound),
    bias = torch.Tensor(outputs):uniform(-bound, bound),
  }
end

---@param x torch.Tensor
---@param layer table
---@return torch.Tensor
local function linear(x, layer)
  return gt.linear(x, layer.weight, layer.bias)
end

---@param inputs integer
---@param outputs integer
---@param side integer
---@return torch.Tensor
local function filters(inputs, outputs, side)
  return torch.Tensor(outputs, inputs, side, side):normal(0, math.sqrt(2 / (side * side * outputs)))
end

---@type table<string, fun(batch: integer?): bench.GradWorkload>
local BUILDERS = {}

function BUILDERS.mlp(batch)
  return {
    parameters = { dense(32, 64), dense(64, 64), dense(64, 10) },
    loss = function(p, x, labels)
      return gt.crossEntropy(linear(gt.relu(linear(gt.relu(linear(x, p[1])), p[2])), p[3]), labels)
    end,
    inputs = torch.randn(batch or 16, 32),
    classes = 10,
    method = optim.sgd,
    config = MOMENTUM,
  }
end

function BUILDERS.convnet(batch)
  local parameters = { dense(9, 32), dense(288, 64), dense(3136, 128), dense(128, 10) }
  parameters[1].weight:resize(32, 1, 3, 3)
  parameters[2].weight:resize(64, 32, 3, 3)
  return {
    parameters = parameters,
    loss = function(p, x, labels)
      for i = 1, 2 do
        x = gt.maxPool2d(gt.relu(gt.conv2d(x, p[i].weight, p[i].bias, { padding = 1 })), 2)
      end
      return gt.crossEntropy(linear(gt.relu(linear(x:view(-1, 3136), p[3])), p[4]), labels)
    end,
    inputs = torch.randn(batch or 128, 1, 28, 28),
    classes = 10,
    method = optim.sgd,
    config = MOMENTUM,
  }
end

function BUILDERS.resnet50(batch)
  local statistics = {}
  local function normed(inputs, outputs, side, stride)
    local mean = torch.CudaTensor(outputs):zero()
    statistics[#statistics + 1] = { mean = mean, variance = mean + 1 }
    return {
      filters = filters(inputs, outputs, side),
      gain = torch.ones(outputs),
      shift = torch.zeros(outputs),
      stride = stride,
      number = #statistics,
    }
  end
  local function apply(x, layer)
    local options = { stride = layer.stride, padding = layer.filters:size(3) // 2 }
    x = gt.conv2d(x, layer.filters, nil, options)
    return gt.batchNorm(x, layer.gain, layer.shift, statistics[layer.number])
  end
  local parameters, planes = { normed(3, 64, 7, 2), {} }, 64
  for stage, blocks in ipairs({ 3, 4, 6, 3 }) do
    local width = 32 << stage
    for block = 1, blocks do
      local stride = block == 1 and stage > 1 and 2 or 1
      table.insert(parameters[2], {
        normed(planes, width, 1, 1),
        normed(width, width, 3, stride),
        normed(width, 4 * width, 1, 1),
        block == 1 and normed(planes, 4 * width, 1, stride) or nil,
      })
      planes = 4 * width
    end
  end
  parameters[3] = dense(planes, 1000)
  return {
    parameters = parameters,
    loss = function(p, x, labels)
      x = gt.maxPool2d(gt.relu(apply(x, p[1])), 3, { stride = 2, padding = 1 })
      for _, block in ipairs(p[2]) do
        local branch = apply(gt.relu(apply(gt.relu(apply(x, block[1])), block[2])), block[3])
        x = gt.relu(branch + (block[4] and apply(x, block[4]) or x))
      end
      return gt.crossEntropy(linear(gt.avgPool2d(x, 7):view(-1, planes), p[3]), labels)
    end,
    inputs = torch.randn(batch or 256, 3, 224, 224),
    classes = 1000,
    method = optim.sgd,
    config = MOMENTUM,
  }
end

-- A transformer from primitives: no fused norm, attention or gated unit.
function BUILDERS.handmade_block(batch)
  local width, heads, length, size, hidden = 512, 8, 256, 64, 1408
  local function newNorm()
    return { gain = torch.ones(width), shift = torch.zeros(width) }
  end
  local function norm(x, p)
    local centred = x - x:mean(2)
    local scale = torch.rsqrt(torch.cmul(centred, centred):mean(2) + 1e-5)
    return torch.cmul(torch.cmul(centred, scale), p.gain) + p.shift
  end
  local function attention(x, p)
    local function project(layer)
      local byHead = linear(x, layer):view(-1, length, heads, size):transpose(2, 3)
      return byHead:contiguous():view(-1, length, size)
    end
    local q, k, v = project(p.q), project(p.k), project(p.v)
    local mixed = torch.bmm(gt.softmax(torch.bmm(q, k:transpose(2, 3)) * size ^ -0.5), v)
    return linear(
      mixed:view(-1, heads, length, size):transpose(2, 3):contiguous():view(-1, width),
      p.mix
    )
  end
  local function swiglu(x, p)
    local gate = linear(x, p.gate)
    return linear(torch.cmul(torch.cmul(gate, torch.sigmoid(gate)), linear(x, p.up)), p.down)
  end
  local parameters = { first = dense(width, width), norm = newNorm(), output = dense(width, 1000) }
  for i = 1, 6 do
    parameters[i] = { newNorm(), newNorm(), gate = dense(width, hidden), up = dense(width, hidden) }
    parameters[i].down = dense(hidden, width)
    for _, name in ipairs({ "q", "k", "v", "mix" }) do
      parameters[i][name] = dense(width, width)
    end
  end
  return {
    parameters = parameters,
    loss = function(p, x, labels)
      x = linear(x:view(-1, width), p.first)
      for _, block in ipairs(p) do
        x = x + attention(norm(x, block[1]), block)
        x = x + swiglu(norm(x, block[2]), block)
      end
      local pooled = norm(x, p.norm):view(-1, length, width):mean(2):view(-1, width)
      return gt.crossEntropy(linear(pooled, p.output), labels)
    end,
    inputs = torch.randn(batch or 32, length, width),
    classes = 1000,
    method = optim.adamw,
    config = { learningRate = 1e-4 },
  }
end

local CLASSES = {
  mlp = "torch.FloatTensor",
  convnet = "torch.CudaTensor",
  resnet50 = "torch.CudaHalfTensor",
  handmade_block = "torch.CudaBFloat16Tensor",
}

local onGpu = opt.workload ~= "mlp" and require("cutorch")
gt.setPrecision("tf32")
torch.setdefaulttensortype(CLASSES[opt.workload])
local work = BUILDERS[opt.workload](opt.batch)
torch.setdefaulttensortype("torch.FloatTensor")
local labels = torch.LongTensor(work.inputs:size(1)):random(work.classes)
labels = onGpu and labels:cudaLong() or labels

local weights, gradient = gt.flatten(work.parameters), gt.grad(work.loss)

local function objective()
  local gradients, loss = gradient(work.parameters, work.inputs, labels)
  return loss, gt.flatten(gradients)
end

---@return number loss
local function step()
  local _, losses = work.method(objective, weights, work.config)
  local loss = losses[1][1]
  if onGpu then
    cutorch.synchronize()
  end
  return loss
end

local firstLoss = step()
for _ = 1, 10 do
  step()
end
collectgarbage() -- the tensors that gt.flatten replaced
gt.memory(not onGpu and 0 or nil, true)

local before, times, deadline, loss = gt.counts(), {}, core.now() + 1.5, firstLoss
while #times < 20 or core.now() < deadline do
  local started = core.now()
  loss = step()
  times[#times + 1] = core.now() - started
end
local after, peak = gt.counts(), select(2, gt.memory(not onGpu and 0 or nil))
table.sort(times)

io.write(
  ('{"workload": "%s", "mode": "gt.grad", '):format(opt.workload),
  ('"step_ms": %.4f, "peak_mib": %d, '):format(1e3 * times[#times // 2], peak >> 20),
  ('"launches": %.1f, '):format((after.launches - before.launches) / #times),
  ('"replayed": %.1f, '):format((after.replayedLaunches - before.replayedLaunches) / #times),
  ('"first_loss": %.3f, "loss": %.3f}\n'):format(firstLoss, loss)
)
report.trace(opt.trace, step)
