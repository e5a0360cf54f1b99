-- One vector for each sequence of a batch.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

---Makes batch x features of batch x positions x features. Inside a `gt.nn.Encoder` or `gt.nn.Masked`
---it leaves out the padding. The modes are:
---
---- `"first"` and `"last"`: that position's vector;
---- `"mean"`, and `"max"` for each feature;
---- `"rootMean"`: the sum over the square root of the count;
---- `"weightedMean"`: a mean in which the n-th position counts n times.
---@class gt.nn.Pooling : nn.Module
---@field mode string
local Pooling, parent = torch.class("gt.nn.Pooling", "nn.Module", layers)

---Each turns a batch x positions mask of floats into the weights of a sum, and may overwrite `work`,
---which holds the number of each position among its sample's real ones.
---@type table<string, fun(mask: torch.Tensor, work: torch.Tensor, count: torch.Tensor)>
local WEIGHTS = {
  first = function(mask, work)
    mask:cmul(torch.eq(work, work, 1))
  end,
  last = function(mask, work, count)
    mask:cmul(torch.eq(work, work, count))
  end,
  mean = function(mask, _, count)
    mask:cdiv(count)
  end,
  rootMean = function(mask, work, count)
    mask:cdiv(work:sqrt(count))
  end,
  weightedMean = function(mask, work, count)
    mask:cmul(work):mul(2):cdiv(count):cdiv(work:add(count, 1))
  end,
  max = function() end,
}

---@param mode? string "mean" by default
function Pooling:__init(mode)
  parent.__init(self)
  local modes = fields.oneOf("first", "last", "mean", "max", "rootMean", "weightedMean")
  self.mode = fields.one("Pooling", "the mode", modes, mode or "mean")
end

---@param self gt.nn.Pooling
---@param input torch.Tensor
---@return torch.Tensor weights floats, expanded to the input's size
local function weightsOf(self, input)
  local batch, positions, given = input:size(1), input:size(2), sequence.mask(self, input)
  local mask = scratch.resize(scratch.wide(self, "weights", input), { batch, positions }, input)
  if given then
    check.sameSize("the mask", given, mask)
    torch.ne(mask, mask:copy(given), 0)
  else
    mask:fill(1)
  end
  local work = scratch.wide(self, "work", input):cumsum(mask, 2)
  local count = scratch.wide(self, "count", input):cmax(work:narrow(2, positions, 1), 1)
  WEIGHTS[self.mode](mask, work, count:expandAs(mask))
  return mask:view(batch, positions, 1):expandAs(input)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Pooling:updateOutput(input)
  sequence.check(input)
  local weights, terms = weightsOf(self, input), scratch.widen(self, "terms", input)
  local pooled = scratch.wide(self, "pooled", input)
  if self.mode == "max" then
    local penalty = scratch.wide(self, "penalty", input):add(weights, -1):mul(1e30)
    torch.max(pooled, scratch.longs(self, "places", input), terms:add(penalty), 2)
  else
    pooled:sum(terms:cmul(weights), 2)
  end
  return self.output:resizeAs(input:select(2, 1)):copy(pooled)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Pooling:updateGradInput(input, gradOutput)
  local saved, gradInput = self._scratch, self.gradInput
  if not gradInput then
    return nil
  end
  check.forwarded(saved and saved.pooled)
  check.sameSize("gradOutput", gradOutput, self.output)
  local batch, positions = input:size(1), input:size(2)
  local each = gradOutput:contiguous():view(batch, 1, -1)
  if self.mode == "max" then
    return gradInput:resizeAs(input):zero():scatter(2, saved.places, each)
  end
  local weights = scratch.like(self, "rounded", input)
  scratch.resize(weights, { batch, positions, 1 }, input):copy(saved.weights)
  return gradInput:cmul(each:expandAs(input), weights:expandAs(input))
end

---@return string
function Pooling:__tostring__()
  return ("%s(%s)"):format(torch.type(self), self.mode)
end

return Pooling
