-- K-means clustering, learnt a batch at a time.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

---N x `dim` becomes the N indices of the nearest centres. `backward` ignores `gradOutput`: a
---centre's gradient is its offset from the mean of its samples, and `gradInput` is 0.
---@class nn.Kmeans : nn.Module
---@field weight torch.Tensor k x dim, a centre in each row
---@field loss number the last batch's sum of squared distances to the nearest centres
---@field clusterSampleCount torch.Tensor how many samples each centre had in the last `backward`
local Kmeans, parent = torch.class("nn.Kmeans", "nn.Module", nn)

---@param k integer how many centres
---@param dim integer features of a sample
---@param scale? number takes the place of the one that `backward` is given
function Kmeans:__init(k, dim, scale)
  parent.__init(self)
  self.k, self.dim, self.scale, self.loss = check.size("k", k), check.size("dim", dim), scale, 0
  self.weight, self.gradWeight = torch.Tensor(k, dim), torch.zeros(k, dim)
  self.clusterSampleCount = torch.zeros(k)
  self:reset()
end

---@param bound? number the centres start uniform within it; 1 by default
function Kmeans:reset(bound)
  self.weight:uniform(-(bound or 1), bound or 1)
end

---@param self nn.Kmeans
---@param input any
---@return integer count of samples
local function checkBatch(self, input)
  check.tensor("input", input)
  if input:dim() ~= 2 or input:size(2) ~= self.dim then
    errors.raise("expected an N x %d input, got %s", self.dim, errors.describe(input))
  end
  return input:size(1)
end

---@param input torch.Tensor
---@param centres torch.Tensor
---@return torch.Tensor distances squared, samples x centres
local function distances(input, centres)
  local sizes = torch.LongStorage({ input:size(1), centres:size(1), centres:size(2) })
  local samples = input:contiguous():view(sizes[1], 1, sizes[3]):expand(sizes)
  local offsets = samples - centres:contiguous():view(1, sizes[2], sizes[3]):expand(sizes)
  return offsets:pow(2):sum(3):view(sizes[1], sizes[2])
end

---Starts each centre at a random sample.
---@param input torch.Tensor
function Kmeans:initRandom(input)
  local count = checkBatch(self, input)
  if count < self.k then
    errors.raise("expected at least %d samples, got %d", self.k, count)
  end
  self.weight:copy(input:index(1, torch.LongTensor(self.k):random(1, count)))
end

---Starts each centre after the first at one of the samples that are furthest from those before it.
---@param input torch.Tensor
---@param p? number the share of the samples that are too near to be drawn; 0.95 by default
function Kmeans:initKmeansPlus(input, p)
  local count = checkBatch(self, input)
  self.p = p or self.p or 0.95
  if not (self.p >= 0 and self.p <= 1) then
    errors.raise("expected p from 0 to 1, got %s", self.p)
  end
  self.weight[1]:copy(input[torch.random(count)])
  local nearest = input.new(count):fill(math.huge)
  for i = 2, self.k do
    nearest:cmin(distances(input, self.weight:narrow(1, i - 1, 1)):view(count))
    local _, order = nearest:sort(1, true)
    self.weight[i]:copy(input[order[torch.random(math.max(math.ceil((1 - self.p) * count), 1))]])
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function Kmeans:updateOutput(input)
  local count = checkBatch(self, input)
  local least, nearest = distances(input, self.weight):min(2)
  self.loss = least:sum()
  return self.output:resize(count):copy(nearest)
end

---@param input torch.Tensor
---@return torch.Tensor gradInput
function Kmeans:updateGradInput(input)
  return self.gradInput:resizeAs(input):zero()
end

---@param input torch.Tensor
---@param scale? number
function Kmeans:accGradParameters(input, _, scale)
  local nearest, counts = self.output:long(), self.clusterSampleCount
  counts:zero():indexAdd(1, nearest, input.new(checkBatch(self, input)):fill(1))
  if self.gradWeight then
    local sums = self.weight:clone():zero()
    sums:indexAdd(1, nearest, self.weight:index(1, nearest):csub(input))
    sums:cdiv(counts:clone():cmax(1):view(-1, 1):expandAs(sums))
    self.gradWeight:add(self.scale or scale or 1, sums)
  end
end

return Kmeans
