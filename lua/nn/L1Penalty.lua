-- Passes its input on, and adds the gradient of an L1 loss on it.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local rawget = rawget

---It makes activations sparse. The penalty, `l1weight * sum(|input|)`, is not part of the
---criterion's loss: read it from the field `loss`, which waits for the device.
---@class nn.L1Penalty : nn.Module
---@field l1weight number
---@field sizeAverage boolean
---@field provideOutput boolean false leaves gradOutput out
---@field loss? number of the last forward
local L1Penalty, parent = torch.class("nn.L1Penalty", "nn.Module", nn)

---@param l1weight number the weight of the penalty
---@param sizeAverage? boolean true takes the mean instead of the sum; false by default
---@param provideOutput? boolean false passes back only the penalty's gradient; true by default
function L1Penalty:__init(l1weight, sizeAverage, provideOutput)
  parent.__init(self)
  self.l1weight = check.number("the weight", l1weight)
  self.sizeAverage, self.provideOutput = sizeAverage or false, provideOutput ~= false
end

---The loss stays on the device until it is read.
---@param layer table
---@param key any
---@return any value
---@return boolean handled
function L1Penalty.__index__(layer, key)
  local buffers = key == "loss" and rawget(layer, "_scratch")
  if buffers then
    return buffers.loss[1], true
  end
  return nil, false
end

---@param self nn.L1Penalty
---@param input torch.Tensor
---@return number
local function weight(self, input)
  return self.l1weight / (self.sizeAverage and input:nElement() or 1)
end

---@param input torch.Tensor
---@return torch.Tensor output
function L1Penalty:updateOutput(input)
  check.tensor("input", input)
  local wide = scratch.widen(self, "input", input)
  scratch.like(self, "loss", wide):norm(wide:view(-1), 1, 1):mul(weight(self, input))
  self.output, self.loss = input, nil
  return input
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function L1Penalty:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local count = self.sizeAverage and input:nElement() or nil
  local factor, exponent = loss.factor(input, count, self.l1weight)
  precision.declare(self.gradInput:sign(input):mul(factor), exponent)
  return self.provideOutput == false and self.gradInput or self.gradInput:add(gradOutput)
end

return L1Penalty
