-- While training, zeroes each element with probability `p` and scales the others by `1 / (1 - p)`.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

local format, tostring, type = string.format, tostring, type

---After `evaluate()` it passes its input on unchanged.
---@class nn.Dropout : nn.Module
---@field p number
---@field noise torch.Tensor 1 where the last forward kept an element, else 0
---@field v2 boolean if false, the scaling is by 1 - p and happens when evaluating
---@field inplace? boolean
---@field stochastic_inference boolean drop when evaluating too
local Dropout, parent = torch.class("nn.Dropout", "nn.Module", nn)

Dropout.dropsOut = true -- so its backward reads neither its input nor its output

---@param p? number from 0 up to but not including 1; 0.5 by default
---@param v1? boolean true scales by `1 - p` when evaluating, and not at all in training; false by
---default
---@param inplace? boolean true overwrites the input, which saves memory; false by default
---@param stochasticInference? boolean true drops when evaluating too; false by default
function Dropout:__init(p, v1, inplace, stochasticInference)
  parent.__init(self)
  self:setp(p or 0.5)
  self.train, self.v2, self.inplace = true, not v1, inplace
  self.stochastic_inference = stochasticInference or false
  self.noise = torch.Tensor()
end

---Changes the probability of dropping.
---@param p number
function Dropout:setp(p)
  if not (type(p) == "number" and p >= 0 and p < 1) then
    errors.raise("expected a probability from 0 up to but not including 1, got %s", tostring(p))
  end
  self.p = p
end

---Forward and backward are the same product.
---@param self nn.Dropout
---@param result torch.Tensor
---@param source torch.Tensor
---@param masked boolean
---@return torch.Tensor result
local function apply(self, result, source, masked)
  local target, kept = self.inplace and source or result, 1 - self.p
  if masked then
    kernels.scaled_product(target, source, self.noise, self.v2 and 1 / kept or 1)
  elseif not self.v2 then
    target:mul(source, kept)
  elseif target ~= source then
    target:resizeAs(source):copy(source)
  end
  return self.inplace and result:set(source) or result
end

---@param input torch.Tensor
---@return torch.Tensor output
function Dropout:updateOutput(input)
  check.tensor("input", input)
  local masked = self.p > 0 and (self.train or self.stochastic_inference)
  if masked then
    self.noise:resizeAs(input):bernoulli(1 - self.p)
  end
  return apply(self, self.output, input, masked)
end

---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Dropout:updateGradInput(_, gradOutput)
  check.tensor("gradOutput", gradOutput)
  local masked = self.p > 0 and (self.train or self.stochastic_inference)
  return self.gradInput and apply(self, self.gradInput, gradOutput, masked)
end

---@return self
function Dropout:clearState()
  self.noise = self.noise and self.noise.new()
  return parent.clearState(self)
end

---@return string
function Dropout:__tostring__()
  return format("%s(%f)", torch.type(self), self.p)
end

return Dropout
