-- The base class of loss functions, which Torch calls criteria.

local copy = require("nn.internal.copy")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---`forward` compares a model's output with a target, and returns the loss as a Lua number.
---`backward` returns the gradient of that loss, to be passed to the model's `backward`. A subclass
---defines `updateOutput` and `updateGradInput`.
---
---```lua
---local model, criterion = nn.Linear(4, 1), nn.MSECriterion()
---local input, target = torch.randn(8, 4), torch.randn(8, 1)
---local loss = criterion:forward(model:forward(input), target)
---model:zeroGradParameters()
---model:backward(input, criterion:backward(model.output, target))
---model:updateParameters(0.1)
---assert(criterion:forward(model:forward(input), target) < loss)
---```
---@class nn.Criterion
---@field output number the last loss
---@field gradInput any the last gradient, which the next `backward` overwrites
---@field [string] any
local Criterion = torch.class("nn.Criterion", nil, nn)

function Criterion:__init()
  self.gradInput = torch.Tensor()
  self.output = 0
end

---For subclasses to define: computes the loss, stores it in `self.output` and returns it.
---@param _input any
---@param _target any
---@return number? loss
function Criterion:updateOutput(_input, _target) end

---For subclasses to define: computes the gradient of the loss with respect to the input, stores it
---in `self.gradInput` and returns it.
---@param _input any
---@param _target any
---@return any gradInput
function Criterion:updateGradInput(_input, _target) end

---The loss, as a number. On a GPU, this waits for the device.
---@param input any the model's output
---@param target any
---@return number loss
function Criterion:forward(input, target)
  return self:updateOutput(input, target) --[[@as number]]
end

---The gradient of the loss with respect to the input. Call `forward` on the same arguments first.
---@param input any
---@param target any
---@return any gradInput
function Criterion:backward(input, target)
  return precision.mayNarrow(self:updateGradInput(input, target))
end

---A deep copy.
---@return self
function Criterion:clone()
  return copy.deep(self, {})
end

---Converts the criterion's tensors, in place. It must have the type of the model's output.
---@param name string such as "torch.FloatTensor"
---@param cache? table give the same table to several calls to keep sharing between them
---@return self
function Criterion:type(name, cache)
  copy.convertFields(self, name, cache)
  return self
end

---`nn.Criterion:cuda(): self`, `cudaHalf`, `cudaBFloat16`, `cudaDouble`, `float`, `double`, `half`,
---`bfloat16`
---Converts the criterion in place, as the methods of `nn.Module` with these names do.

copy.addConversions(Criterion)

---@param input any
---@param target any
---@return number? loss
---@return any gradInput
function Criterion:__call__(input, target)
  self.output = self:forward(input, target) or 0
  self.gradInput = self:backward(input, target)
  return self.output, self.gradInput
end

return Criterion
