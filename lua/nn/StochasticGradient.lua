-- Trains a module by gradient descent, one example at a time.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local type = type

---It suits small experiments; `optim` trains on batches. Set its fields, and then call `train`.
---@class nn.StochasticGradient
---@field module nn.Module
---@field criterion nn.Criterion
---@field learningRate number 0.01 at first
---0 at first; pass p > 1 has the rate `learningRate / (1 + p * this)`.
---@field learningRateDecay number
---@field maxIteration integer passes over the data, 25 at first; without end if it is not positive
---@field shuffleIndices boolean true at first; the order is drawn once
---@field verbose boolean prints the loss after each pass; true at first
---@field hookExample? function gets the trainer and the example
---@field hookIteration? function gets the trainer, the pass and its mean loss
local StochasticGradient = torch.class("nn.StochasticGradient", nil, nn)

---@param module nn.Module
---@param criterion nn.Criterion
function StochasticGradient:__init(module, criterion)
  check.criterion(criterion)
  self.module, self.criterion = module, criterion
  self.learningRate, self.learningRateDecay, self.maxIteration = 0.01, 0, 25
  self.shuffleIndices, self.verbose = true, true
end

---Trains the module.
---@param dataset any has a method `size`, and gives `{input, target}` for each index from 1
function StochasticGradient:train(dataset)
  if not (type(dataset) == "table" or type(dataset) == "userdata") or not dataset.size then
    errors.raise("train: expected a dataset with a size method, got %s", errors.describe(dataset))
  end
  local module, criterion = self.module, self.criterion
  local count = check.size("the dataset's size", dataset:size())
  local order = torch.randperm(torch.LongTensor(), count)
  local pass, rate = 0, self.learningRate
  local mean
  print("# StochasticGradient: training")
  repeat
    pass, mean = pass + 1, 0.0
    for i = 1, count do
      local example = dataset[self.shuffleIndices and order[i] or i]
      local input, target = example[1], example[2]
      mean = mean + criterion:forward(module:forward(input), target) / count
      module:backwardUpdate(input, criterion:updateGradInput(module.output, target), rate)
      if self.hookExample then
        self.hookExample(self, example)
      end
    end
    if self.hookIteration then
      self.hookIteration(self, pass, mean)
    end
    if self.verbose then
      print("# current error = " .. mean)
    end
    rate = self.learningRate / (1 + (pass + 1) * self.learningRateDecay)
  until self.maxIteration > 0 and pass >= self.maxIteration
  print("# StochasticGradient: you have reached the maximum number of iterations")
  print("# training error = " .. mean)
end

return StochasticGradient
