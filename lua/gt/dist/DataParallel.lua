-- Gives each rank the gradient of the whole batch, sending it in buckets while backward runs.
--
-- The ranks' gradients are averaged, each times its weight: its part of the batch over an even part.
-- The weights average 1, so what an earlier backward left, the same on every rank, stays as it is.
-- losses.lua deals with losses that are no mean over samples.

local Overlap = require("gt.dist.overlap")
local buckets = require("gt.dist.buckets")
local cuda = require("gtrun.core").cuda
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local losses = require("gt.dist.losses")
local nn, torch = require("nn"), require("torch")
local parts = require("gtrun.base.parts")
local placement = require("nn.internal.placement")
local transport = require("gt.dist.transport")
local world = require("gt.dist.world")

local ipairs, next, pairs, setmetatable, tostring = ipairs, next, pairs, setmetatable, tostring
local pack, unpack = string.pack, string.unpack

local OPTIONS =
  { dimension = { fields.whole(1), 1 }, bucketBytes = { fields.whole(1), 25 * 1024 * 1024 } }
local STATISTICS = { "running_mean", "running_var", "running_std" }

---@class gt.dist.DataParallel : nn.Decorator
---@field dimension integer of the batch
---@field bucketBytes integer
local DataParallel, parent = torch.class("gt.dist.DataParallel", nn.Decorator.__typename, {})

---@class gt.dist.Traffic what a wrapper keeps between calls, and never saves
---@field overlap? gt.dist.Overlap
---@field checked? boolean forward has just found the plan good
---@field owed? number the weight by which the gradients have yet to be multiplied

---@type table<gt.dist.DataParallel, gt.dist.Traffic>
local traffics = setmetatable({}, { __mode = "k" })

---@param module nn.Module
---@param options? { dimension: integer?, bucketBytes: integer? } the batch's dimension, 1 by default,
---and the size of the pieces in which gradients are sent, 25 MiB by default
function DataParallel:__init(module, options)
  parent.__init(self, module)
  local settings = fields.options("options", options, OPTIONS)
  self.dimension, self.bucketBytes = settings.dimension, settings.bucketBytes
  self._type, self.output, self.gradInput = module:type(), module.output, module.gradInput
  self:syncParameters()
end

---Gives every rank the weights and running statistics of rank 1. All ranks must call it.
function DataParallel:syncParameters()
  local tensors = require("nn.internal.freezing").everyParameter(self)
  self:apply(function(layer)
    for _, name in ipairs(STATISTICS) do
      tensors[#tensors + 1] = torch.isTensor(layer[name]) and layer[name] or nil
    end
  end)
  local originals = {} -- a frozen weight may be a view with gaps, and then travels as a copy
  for i, tensor in ipairs(tensors) do
    tensors[i] = tensor:contiguous()
    originals[tensors[i]] = not tensor:isContiguous() and tensor or nil
  end
  local vectors = buckets.cover(tensors, self.bucketBytes)
  world.meet("syncParameters", buckets.signature(vectors, "weights"))
  for _, vector in ipairs(vectors) do
    transport.start("broadcast", vector, 1)()
  end
  for copy, tensor in pairs(originals) do
    tensor:copy(copy)
  end
end

---@param self gt.dist.DataParallel
---@return gt.dist.Traffic traffic whose plan fits the model
local function trafficOf(self)
  local module, traffic = self.modules[1], traffics[self] or {}
  local plan = traffic.overlap and traffic.overlap.plan
  local _, probe = next(plan and plan.gradients or {})
  local good = traffic.checked and probe and probe.tensor:storage() == probe.storage
  if not (good or plan and buckets.fits(plan, module)) then
    traffic.overlap = Overlap.new(buckets.plan(module, self.bucketBytes))
  end
  traffics[self], traffic.checked = traffic, false
  return traffic
end

---@param input any
---@return torch.Tensor? first
local function firstTensor(input)
  if torch.isTensor(input) then
    return input
  end
  for _, walk in ipairs(torch.type(input) == "table" and { ipairs, pairs } or {}) do
    for _, part in walk(input) do
      local found = firstTensor(part)
      if found then
        return found
      end
    end
  end
end

---@param self gt.dist.DataParallel
---@param input any
---@return integer samples
local function countSamples(self, input)
  local tensor = firstTensor(input)
  if tensor and tensor:dim() == 0 then
    return 0
  elseif not tensor or tensor:dim() < self.dimension then
    errors.raise(
      "expected a batch along dimension %d, got %s",
      self.dimension,
      errors.describe(tensor or input)
    )
  end
  return tensor --[[@as torch.Tensor]]:size(self.dimension)
end

---Each rank draws its own dropout masks, however the script has seeded the ranks.
---@param module nn.Module
---@param input any
---@return any output
local function forwardApart(module, input)
  local onCuda = placement.isCuda(module:type() or "")
  local _ <close> = parts.drawApart(world.rank)
  local _ <close> = onCuda and parts.drawApartOn(world.rank, cuda.get_device())
  return (module:updateOutput(input))
end

---@param input any
---@return any output
function DataParallel:updateOutput(input)
  local module, traffic = self.modules[1], traffics[self]
  if world.size > 1 then
    self.output = forwardApart(module, input)
    local batch = firstTensor(input)
    local samples = batch and batch:dim() >= self.dimension and batch:size(self.dimension) or 0
    losses.note(self, samples, self.train ~= false)
  else
    self.output = module:updateOutput(input)
  end
  if traffic and traffic.overlap then -- now, while the device is busy, rather than in backward
    traffic.checked = buckets.fits(traffic.overlap.plan, module)
  end
  return self.output
end

---@param gradient torch.Tensor
---@param factor number
local function multiply(gradient, factor)
  if factor == 0 then
    gradient:zero()
  elseif factor ~= 1 then
    gradient:mul(factor)
  end
end

---Meets the other ranks to find this one's weight, and restates what backwardLocal left in it.
---@param traffic gt.dist.Traffic
---@param op string
---@param samples integer
local function weigh(traffic, op, samples)
  local plan, total = traffic.overlap.plan, 0
  for _, bytes in ipairs(world.meet(op, plan.signature, pack("j", samples))) do
    total = total + unpack("j", bytes)
  end
  local weight = total > 0 and samples * world.size / total or 1
  if traffic.owed and samples == 0 then
    return
  end
  for _, bucket in ipairs(traffic.owed and plan.buckets or {}) do
    multiply(bucket.tensor, traffic.owed / weight)
  end
  traffic.owed = weight
end

---The others are waiting for buckets that will not come, so no handler of the error can mend it.
local endsJobOnError = setmetatable({}, {
  __close = function(_, problem)
    if problem ~= nil and world.size > 1 then
      world.mpi.abort("failed in the middle of backward: " .. tostring(problem))
    end
  end,
})

---Before a backward pass and after it, as a model may hold losses of its own.
---@param self gt.dist.DataParallel
---@param samples integer
---@param begins boolean
local function finishLosses(self, samples, begins)
  if world.size > 1 then
    losses.finish(samples)
    losses.note(self, samples, begins)
  end
end

---@param self gt.dist.DataParallel
---@param op "backward"|"backwardLocal"|"accGradParameters"
---@param input any
---@param gradOutput any
---@param scale number
---@return any gradInput
local function goBack(self, op, input, gradOutput, scale)
  local module, method = self.modules[1], op == "backwardLocal" and "backward" or op
  if not (world.mpi or world.nccl) then
    world.checkJoined(op)
    return module[method](module, input, gradOutput, scale)
  end
  local traffic, samples = trafficOf(self), countSamples(self, input)
  finishLosses(self, samples, true)
  weigh(traffic, op, samples)
  if op == "backwardLocal" then
    local gradInput = samples > 0 and module:backward(input, gradOutput, scale) or nil
    finishLosses(self, samples, false)
    return gradInput
  end
  local _ <close> = endsJobOnError
  local finishes, weight = {}, traffic.owed
  traffic.owed = nil
  local _ <close> = setmetatable({}, {
    __close = function(_, problem)
      for _, finish in ipairs((problem == nil or world.size == 1) and finishes or {}) do
        finish()
      end
    end,
  })
  local overlap <close> = traffic.overlap:begin(function(bucket)
    multiply(bucket.tensor, weight --[[@as number]])
    finishes[#finishes + 1] = transport.start("allReduce", bucket.tensor, "mean")
  end)
  local gradInput = samples > 0 and module[method](module, input, gradOutput, scale) or nil
  overlap:sendReady(true)
  finishLosses(self, samples, false)
  return gradInput
end

---All ranks must call it. A rank with no samples gives an empty input, and needs no forward.
---@param input any this rank's part of the batch
---@param gradOutput any from nn's criteria; or of a loss that is a mean over that part
---@param scale? number
---@return any gradInput
function DataParallel:backward(input, gradOutput, scale)
  self.gradInput = goBack(self, "backward", input, gradOutput, scale or 1)
  return self.gradInput
end

---Adds to the gradients and sends nothing, for all but the last of several batches in one step.
---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function DataParallel:backwardLocal(input, gradOutput, scale)
  self.gradInput = goBack(self, "backwardLocal", input, gradOutput, scale or 1)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function DataParallel:accGradParameters(input, gradOutput, scale)
  goBack(self, "accGradParameters", input, gradOutput, scale or 1)
end

-- Not a Decorator's, which would step the model by this rank's gradient alone.
DataParallel.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
DataParallel.sharedAccUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters

---@param name? string
---@param cache? table
---@return any
function DataParallel:type(name, cache)
  if name and traffics[self] then
    traffics[self].overlap = nil -- it holds the old gradients' memory
  end
  return parent.type(self, name, cache)
end

return torch.getconstructortable("gt.dist.DataParallel")
