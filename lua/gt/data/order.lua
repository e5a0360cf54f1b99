-- Which samples make up each batch. All that is random here depends only on the seed, the epoch and
-- the sample, so it is the same for any number of workers and ranks, and after a resume.

local torch = require("torch")

local min = math.min

local order = {}

---SplitMix64's finaliser (Steele, Lea and Flood, 2014).
---@param x integer
---@return integer
local function mix(x)
  x = x + 0x9e3779b97f4a7c15
  x = (x ~ x >> 30) * 0xbf58476d1ce4e5b9
  x = (x ~ x >> 27) * 0x94d049bb133111eb
  return x ~ x >> 31
end

---@param seed integer
---@param epoch integer
---@param index integer of a sample, or 0 for the epoch itself
---@return integer bits 64 random ones
function order.bits(seed, epoch, index)
  return mix(mix(mix(seed) + epoch) + index)
end

---@param options table
---@param epoch integer
---@return torch.Tensor indices of all samples
function order.ofEpoch(options, epoch)
  if not options.shuffle then
    return torch.LongTensor():range(1, options.size)
  end
  local generator = torch.Generator()
  torch.manualSeed(generator, order.bits(options.seed, epoch, 0) >> 32)
  return torch.LongTensor():randperm(generator, options.size)
end

---@param options table
---@param done integer samples of the epoch that earlier batches had
---@return integer total in the next batch, over all ranks; 0 if the epoch is over
function order.batchAfter(options, done)
  local total = min(options.batchSize, options.size - done)
  return options.dropLast and total < options.batchSize and 0 or total
end

---@param options table
---@param total integer
---@return integer first of this rank's samples in a batch
---@return integer count
function order.share(options, total)
  if options.ranks == 1 then
    return 1, total
  end
  return require("gt.dist").share(total, options.rank, options.ranks)
end

return order
