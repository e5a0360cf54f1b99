-- Weighs each rank's losses so that the ranks together get one process's gradient.
--
-- gt.dist.DataParallel averages gradients by the ranks' counts of samples, which is right for a mean
-- over samples. A loss may divide by something else, such as its count of labels that are not
-- ignored, or by nothing. So when a loss of a wrapped model takes its gradient, the ranks tell each
-- other their divisors, and each multiplies its gradient by what the average would get wrong.
--
-- Ranks need not have the same number of losses: one may have no samples, or shorter sequences. A
-- rank that has none left answers the others' rounds from `finish`, with a divisor of 0.

local parts = require("gtrun.base.parts")
local torch = require("torch")
local world = require("gt.dist.world")

local ipairs, pairs, setmetatable, type = ipairs, pairs, setmetatable, type
local pack, unpack = string.pack, string.unpack

local FINISHED = -1

local losses = {}

---@class gt.dist.Pass the last forward of one wrapper
---@field samples integer
---@field outputs table<torch.Storage, boolean>
---@field order? integer among the passes that are training and have not finished their backward

---@type table<nn.Module, gt.dist.Pass>
local passes = setmetatable({}, { __mode = "k" })
local lastOrder = 0

---@param samples integer
---@param divisor number
---@return number samples of all ranks
---@return number? divisor of all ranks; nil if all have finished
local function round(samples, divisor)
  local allSamples, allDivisors = 0, nil
  for _, bytes in ipairs(world.meet("backward", "of a loss", pack("nn", samples, divisor))) do
    local theirSamples, theirDivisor = unpack("nn", bytes)
    allSamples = allSamples + theirSamples
    allDivisors = theirDivisor ~= FINISHED and (allDivisors or 0) + theirDivisor or allDivisors
  end
  return allSamples, allDivisors
end

---A loss belongs to the wrapper whose output it is given. One whose input was made from an output
---belongs to the latest wrapper that still awaits its backward. Any other is the rank's own affair.
---@param input torch.Tensor
---@return gt.dist.Pass?
local function passOf(input)
  local storage, latest = input:storage(), nil
  for _, pass in pairs(passes) do
    if pass.outputs[storage] then
      return pass
    elseif pass.order and pass.order > (latest and latest.order or 0) then
      latest = pass
    end
  end
  return latest
end

---@param input torch.Tensor
---@param divisor gt.parts.Divisor
---@return number factor
local function weigh(input, divisor)
  local pass = passOf(input)
  if not pass then
    return 1
  end
  local own = type(divisor) == "function" and divisor() or divisor --[[@as number?]]
  local samples, total = round(pass.samples, math.max(own or 0, 0))
  local deserved = not own and 1 or total > 0 and own / total or 0
  return deserved * samples / pass.samples
end

---@param value any
---@param storages table<torch.Storage, boolean>
local function collectStorages(value, storages)
  if torch.isTensor(value) and value:dim() > 0 then
    storages[value:storage()] = true
  end
  for _, part in pairs(torch.type(value) == "table" and value or {}) do
    collectStorages(part, storages)
  end
end

---After a wrapper's forward, and again when its backward begins.
---@param wrapper nn.Module
---@param samples integer
---@param awaitsBackward boolean
function losses.note(wrapper, samples, awaitsBackward)
  local outputs = {}
  collectStorages(wrapper.output, outputs)
  lastOrder, parts.weigh = lastOrder + 1, weigh
  passes[wrapper] = samples > 0
      and { samples = samples, outputs = outputs, order = awaitsBackward and lastOrder or nil }
    or nil
end

---Returns when no rank has a loss left to weigh. All ranks must call it.
---@param samples integer
function losses.finish(samples)
  repeat
    local _, divisor = round(samples, FINISHED)
  until not divisor
end

return losses
