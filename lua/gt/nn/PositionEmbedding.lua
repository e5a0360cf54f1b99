-- Adds a learnt vector for each position to a batch x positions x features input.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

local Embedding = require("gt.nn.Embedding")

---The vectors start normal, with a standard deviation of 0.02.
---@class gt.nn.PositionEmbedding : nn.Module
---@field weight torch.Tensor positions x features
local PositionEmbedding, parent = torch.class("gt.nn.PositionEmbedding", "nn.Module", layers)

---@nodoc
PositionEmbedding.setCache = sequence.setCache
---@type fun(self: nn.Module, deviation: number?)
PositionEmbedding.reset = Embedding.reset
PositionEmbedding.__tostring__ = Embedding.__tostring__

---@param positions integer the longest sequence
---@param features integer
function PositionEmbedding:__init(positions, features)
  parent.__init(self)
  self.weight = torch.Tensor(check.size("positions", positions), check.size("features", features))
  self.gradWeight = torch.zeros(self.weight:size())
  self:reset()
end

---@param input torch.Tensor
---@return torch.Tensor output
function PositionEmbedding:updateOutput(input)
  local weight, past = self.weight, self.past or 0
  sequence.check(input, weight:size(2))
  sequence.checkRoom(self, input)
  local count, positions = input:size(2), sequence.positions(self, input)
  if past + count > weight:size(1) and not sequence.hasPositions() then
    errors.raise("expected at most %d positions, got %d", weight:size(1), past + count)
  end
  local rows = weight:narrow(1, 1, math.min(count, weight:size(1)))
  self._scratch = self._scratch or {}
  self._scratch.taken = positions and positions:contiguous():view(-1)
  if positions then
    rows = scratch.like(self, "rows", weight):index(weight, 1, self._scratch.taken)
  end
  self.output:add(input, rows:contiguous():view(-1, count, weight:size(2)):expandAs(input))
  sequence.advance(self, input)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function PositionEmbedding:updateGradInput(input, gradOutput)
  check.sameSize("gradOutput", gradOutput, input)
  -- A copy, since an in-place layer before this one would change what accGradParameters reads.
  return self.gradInput and self.gradInput:mul(gradOutput, 1)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function PositionEmbedding:accGradParameters(input, gradOutput, scale)
  sequence.checkUncached(self)
  check.sameSize("gradOutput", gradOutput, input)
  local places = self._scratch and self._scratch.taken
  if self.gradWeight and places then
    local scaled = scratch.like(self, "sums", gradOutput):mul(gradOutput, scale or 1)
    self.gradWeight:indexAdd(1, places, scaled:view(-1, gradOutput:size(3)))
  elseif self.gradWeight then
    local sums = scratch.like(self, "sums", gradOutput):sum(gradOutput, 1)
    self.gradWeight:narrow(1, 1, gradOutput:size(2)):add(scale or 1, sums)
  end
end

return PositionEmbedding
