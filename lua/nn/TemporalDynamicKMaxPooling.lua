-- The k largest values of each feature of a sequence, in the order in which they came.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")

---N x T x D becomes N x k x D, where `k = max(minK, ceil(factor * T))`. The batch is optional.
---@class nn.TemporalDynamicKMaxPooling : nn.Module
local TemporalDynamicKMaxPooling, parent =
  torch.class("nn.TemporalDynamicKMaxPooling", "nn.Module", nn)

---@param minK integer the least k
---@param factor? number 0 by default
function TemporalDynamicKMaxPooling:__init(minK, factor)
  parent.__init(self)
  self.minK, self.factor = check.size("minK", minK), check.number("the factor", factor or 0)
end

grid.keepsScratch(TemporalDynamicKMaxPooling, parent)

---@param input torch.Tensor
---@return torch.Tensor output
function TemporalDynamicKMaxPooling:updateOutput(input)
  local dim = #grid.measure(self, input, 2) - 1
  local k = math.max(self.minK, math.ceil(self.factor * input:size(dim)))
  if k > input:size(dim) then
    errors.raise("expected %d frames or more, got %s", k, errors.describe(input))
  end
  local best = grid.scratch(self, "best", input, nil, grid.classBeside(input, "Long"))
  local frames = grid.scratch(self, "frames", best)
  torch.topk(self.output, best, input, k, dim, true)
  torch.sort(frames, grid.scratch(self, "order", best), best, dim)
  return self.output:gather(input, dim, frames)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function TemporalDynamicKMaxPooling:updateGradInput(input, gradOutput)
  if self.gradInput then
    local frames = grid.kept(self, "frames")
    grid.checkGradient(gradOutput, input, frames:size():totable())
    self.gradInput:resizeAs(input):zero():scatter(input:dim() - 1, frames, gradOutput)
  end
  return self.gradInput
end

return TemporalDynamicKMaxPooling
