-- Wraps the ops of snake.c as a layer, checks its gradients, and fits a wave with it: on the CPU,
-- and on the GPU if there is one.
--
--   gtrun build snake.c && gtrun demo.lua

require("nn")
require("optim")
local snake = require("snake")

torch.setdefaulttensortype("torch.FloatTensor")

---@class nn.Snake : nn.Module
---@field weight torch.Tensor a frequency for each feature
---@field gradWeight torch.Tensor
local Snake, parent = torch.class("nn.Snake", "nn.Module")

---@param features integer
function Snake:__init(features)
  parent.__init(self)
  self.weight = torch.Tensor(features):uniform(0.5, 3)
  self.gradWeight = torch.zeros(features)
  self.batchGradient = torch.Tensor()
end

---@param input torch.Tensor
---@return torch.Tensor output
function Snake:updateOutput(input)
  return snake.forward(self.output, input, self.weight)
end

---One pass gives both gradients.
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor gradInput
function Snake:updateGradInput(input, gradOutput)
  snake.backward(self.gradInput, self.batchGradient, input, self.weight, gradOutput)
  return self.gradInput
end

---@param scale? number
function Snake:accGradParameters(_, _, scale)
  self.gradWeight:add(scale or 1, self.batchGradient)
end

---@param class string
---@return number error the largest, against central differences
local function checkGradients(class)
  local layer = nn.Snake(5):type(class)
  local input, gradOutput = torch.randn(7, 5):type(class), torch.randn(7, 5):type(class)
  layer:forward(input)
  layer:backward(input, gradOutput)
  local step, worst = 1e-2, 0
  for values, gradient in pairs({ [input] = layer.gradInput, [layer.weight] = layer.gradWeight }) do
    values, gradient = values:view(-1), gradient:view(-1)
    for i = 1, values:size(1) do
      local value = values[i]
      values[i] = value + step
      local above = layer:forward(input):dot(gradOutput)
      values[i] = value - step
      local below = layer:forward(input):dot(gradOutput)
      values[i] = value
      local difference = math.abs((above - below) / (2 * step) - gradient[i])
      worst = difference <= worst and worst or difference
    end
  end
  return worst
end

---@param class string
---@return number first loss
---@return number last
local function fitWave(class)
  local x = torch.linspace(-3, 3, 300):view(-1, 1):type(class)
  local y = torch.sin(x * 3) + x / 2
  local model = nn.Sequential():add(nn.Linear(1, 32)):add(nn.Snake(32)):add(nn.Linear(32, 1))
  local criterion = nn.MSECriterion():type(class)
  local parameters, gradients = model:type(class):getParameters()
  local losses, state = {}, { learningRate = 0.02 }
  for step = 1, 300 do
    optim.adam(function()
      gradients:zero()
      losses[step] = criterion:forward(model:forward(x), y)
      model:backward(x, criterion:backward(model.output, y))
      return losses[step], gradients
    end, parameters, state)
  end
  return losses[1], losses[#losses]
end

for _, class in ipairs({ "torch.FloatTensor", pcall(require, "cunn") and "torch.CudaTensor" or nil }) do
  torch.manualSeed(1)
  local worst = checkGradients(class)
  local first, last = fitWave(class)
  print(("%-17s  gradient error %.1e  loss %.3f -> %.5f"):format(class, worst, first, last))
  assert(worst < 5e-3, "the gradients are wrong")
  assert(last < 0.01, "the wave was not learnt")
end
