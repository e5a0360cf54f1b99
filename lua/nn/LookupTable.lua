-- An embedding: a learnt vector for each id.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local classOf = debug.getmetatable
local Long = torch.getmetatable("torch.LongTensor")

---    output[n][t] = weight[input[n][t]]
---
---The input is N or N x T ids of any type, and the output is N x `nOutput` or N x T x `nOutput`.
---**Ids count from 1.** The weight starts standard normal.
---@class nn.LookupTable : nn.Module
---@field weight torch.Tensor nIndex x nOutput
---@field paddingValue integer an id whose row gets no gradient, or 0
---@field maxNorm? number rows are scaled down to this norm before they are used
---@field normType? number 2 by default
---@field shouldScaleGradByFreq? boolean
local LookupTable, parent = torch.class("nn.LookupTable", "nn.Module", nn)

LookupTable.__version = 4

---@param nIndex integer how many ids there are
---@param nOutput integer features of each vector
---@param paddingValue? integer an id whose row gets no gradient; none by default
---@param maxNorm? number rows that are used are first scaled down to at most this norm; no limit by
---default
---@param normType? number the p of that norm; 2 by default
function LookupTable:__init(nIndex, nOutput, paddingValue, maxNorm, normType)
  parent.__init(self)
  self.weight = torch.Tensor(check.size("nIndex", nIndex), check.size("nOutput", nOutput))
  self.gradWeight = torch.zeros(self.weight:size())
  self.paddingValue, self.maxNorm, self.normType = paddingValue or 0, maxNorm, normType
  self:reset()
end

---@param deviation? number 1 by default
function LookupTable:reset(deviation)
  self.weight:normal(0, deviation or 1)
end

---Changes the id whose row gets no gradient.
---@param paddingValue integer
---@return self
function LookupTable:setPadding(paddingValue)
  self.paddingValue = paddingValue
  return self
end

---Changes the limit on the norm of rows.
---@param maxNorm number
---@return self
function LookupTable:setMaxNorm(maxNorm)
  self.maxNorm = maxNorm
  return self
end

---Changes the p of that norm.
---@param normType number
---@return self
function LookupTable:setNormType(normType)
  self.normType = normType
  return self
end

---Divides each row's gradient by how often the input names it.
---@return self
function LookupTable:scaleGradByFreq()
  self.shouldScaleGradByFreq = true
  return self
end

---Drops gradWeight, for training with backwardUpdate.
---@return self
function LookupTable:accUpdateOnly()
  self.gradWeight = nil
  return self
end

---@param buffer torch.Tensor?
---@param class table
---@return torch.Tensor
local function reuse(buffer, class)
  return classOf(buffer) == class and buffer or class.new()
end

---@param self nn.LookupTable
---@param input torch.Tensor
---@return torch.Tensor ids a vector that `index` accepts
local function idsOf(self, input)
  check.tensor("input", input)
  local class = classOf(input)
  if input:dim() ~= 1 and input:dim() ~= 2 then
    errors.raise("expected a vector or a matrix of ids, got %s", errors.describe(input))
  end
  precision.checkIds("ids", input, self.weight:size(1))
  if class == Long or input:getDevice() > 0 then
    self._view = reuse(self._view, class):view(input:contiguous(), -1)
    return self._view
  end
  self._input = reuse(self._input, Long):resize(input:nElement()):copy(input)
  return self._input
end

---@param self nn.LookupTable
---@param ids torch.Tensor
local function limitNorms(self, ids)
  local rows = self.weight:index(1, ids)
  local norms = rows:norm(self.normType or 2, 2)
  local factors = norms:div(self.maxNorm):cmax(1)
  self.weight:indexCopy(1, ids, rows:cdiv(factors:expandAs(rows)))
end

---Scales the rows that `input` names down to maxNorm, if there is one.
---@param input torch.Tensor
function LookupTable:renorm(input)
  if self.maxNorm then
    limitNorms(self, idsOf(self, input))
  end
end

---For subclasses, which Torch7 had call this before they used their ids.
---@param input torch.Tensor
---@return torch.Tensor ids of the same sizes, as `index` accepts them
---@nodoc
function LookupTable:makeInputContiguous(input)
  return idsOf(self, input):viewAs(input)
end

---Likewise. Old files are brought up to date as they load, so nothing is left to do.
---@nodoc
function LookupTable.backCompatibility() end

---@param input torch.Tensor
---@return torch.Tensor output
function LookupTable:updateOutput(input)
  local ids, output = idsOf(self, input), self.output
  if self.maxNorm then
    limitNorms(self, ids)
  end
  output:index(self.weight, 1, ids)
  if input:dim() == 2 then
    output:resize(input:size(1), input:size(2), self.weight:size(2))
  end
  return output
end

---Ids have no gradient: this gives zeros of their type and size.
---@param input torch.Tensor
---@return torch.Tensor? gradInput
function LookupTable:updateGradInput(input)
  if self.gradInput then
    self.gradInput = scratch.zeros(reuse(self.gradInput, classOf(input)), input)
  end
  return self.gradInput
end

---@param gradWeight torch.Tensor
---@param ids torch.Tensor
---@param rows torch.Tensor
---@return torch.Tensor rows each divided by how often its id occurs
local function byFrequency(gradWeight, ids, rows)
  local wide = precision.wideBuffer(nil, rows)
  local ones = wide.new():resizeAs(rows:narrow(2, 1, 1)):fill(1)
  local counts = wide:resizeAs(gradWeight:narrow(2, 1, 1)):zero():indexAdd(1, ids, ones)
  return torch.cdiv(rows:typeAs(counts), counts:index(1, ids):expandAs(rows)):typeAs(rows)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function LookupTable:accGradParameters(input, gradOutput, scale)
  local gradWeight = self.gradWeight
  if not gradWeight then
    return
  end
  check.tensor("gradOutput", gradOutput)
  local ids = idsOf(self, input)
  local rows = reuse(self._gradOutput, classOf(gradOutput))
  self._gradOutput = rows:view(gradOutput:contiguous(), ids:size(1), gradWeight:size(2))
  if self.shouldScaleGradByFreq then
    rows = byFrequency(gradWeight, ids, rows)
  end
  local id = self.paddingValue or 0
  local padding = id >= 1 and id <= gradWeight:size(1) and gradWeight[id]
  local before = padding and padding:clone()
  gradWeight:indexAdd(1, ids, rows, scale or 1)
  if padding then
    padding:copy(before)
  end
end

---@param layer nn.LookupTable
local function dropScratch(layer)
  layer._view, layer._input, layer._gradOutput = nil, nil, nil
  layer._count, layer._sorted, layer._indices = nil, nil, nil -- Torch7's, in a loaded model
end

---@param name? string
---@param cache? table
---@return any
function LookupTable:type(name, cache)
  dropScratch(self)
  return parent.type(self, name, cache)
end

---@return self
function LookupTable:clearState()
  dropScratch(self)
  return parent.clearState(self)
end

return LookupTable
