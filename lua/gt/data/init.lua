-- gt.data: shuffled batches that worker threads prepare, and that are on the device before the
-- script asks for them.

local Pipeline = require("gt.data.pipeline")
local checkOptions = require("gt.data.options")
local errors = require("gtrun.base.errors")
local order = require("gt.data.order")
local strictAll = require("gtrun.base.fields").strictAll
local torch = require("torch")

local ipairs, setmetatable, tostring, type = ipairs, setmetatable, tostring, type
local mathType, unpack = math.type, table.unpack

local data = {}

---@class gt.data.Batch
---@field epoch integer
---@field number integer within the epoch, from 1
---@field step integer over all epochs, from 1
---@field count integer samples that this rank has
---@field total integer samples over all ranks
---@field weight number `count`, or less where several ranks have the same samples; they add up to `total`

---@class gt.data.Position
---@field size integer
---@field seed integer
---@field shuffle boolean
---@field epoch integer
---@field done integer samples of the epoch given out so far
---@field number integer batches of the epoch given out so far
---@field step integer batches given out in all

---What `gt.data.loader` makes. `#loader` is the number of batches in an epoch.
---@class gt.data.Loader
---@field epoch integer of the next batch, from 1
---@field step integer batches given out so far
---@field private number integer
---@field private done integer
---@field private options table
---@field private pipeline? gt.data.Pipeline
---@field private inStep boolean whether the pipeline is at the position; an error leaves it false
---@field private counts integer[] of the batches of the group in hand
---@field private results torch.Tensor[] of that group
---@field private taken integer of its batches
---@field private row integer where its next batch starts
---@field private outputs torch.Tensor[]
---@operator len: integer
local Loader = { __name = "gt.data.Loader" }
Loader.__index = Loader

---Makes a loader of batches, from tensors or from a function that gives one sample or one batch.
---`docs/reference/data.md` has examples.
---@param options gt.data.Options
---@return gt.data.Loader
function data.loader(options)
  local checked = checkOptions(options)
  local loader = { options = checked, epoch = 1, done = 0, number = 0, step = 0, outputs = {} }
  loader.pipeline, loader.inStep = Pipeline.new(checked), false
  return setmetatable(loader, Loader)
end

---@return integer batches in a whole epoch
function Loader:__len()
  local options = self.options
  return (options.size + (options.dropLast and 0 or options.batchSize - 1)) // options.batchSize
end

---@private
---@param seek boolean
function Loader:takeGroup(seek)
  local pipeline = self.pipeline or errors.raise("gt.data: the loader has been closed")
  ---@cast pipeline gt.data.Pipeline
  if seek then
    pipeline:seek(self.epoch, self.done)
  end
  local group, results = pipeline:take()
  self.counts, self.results, self.taken, self.row = group.counts, results, 0, 1
  local outputs = {}
  for i, result in ipairs(results) do
    local class = self.options.types[i] or torch.type(result)
    outputs[i] = torch.type(self.outputs[i]) == class and self.outputs[i]
      or torch.getmetatable(class).new()
  end
  self.outputs = outputs
end

---The next batch, going on into the next epoch after the last one. Its tensors are the same each
---time, so that a step sees the same addresses and can be replayed.
---@return gt.data.Batch batch
---@return torch.Tensor ... overwritten by the next call
function Loader:next()
  local inStep = self.inStep
  self.inStep = false
  if not inStep or self.taken == #self.counts then
    self:takeGroup(not inStep)
  end
  local options, outputs, count = self.options, self.outputs, self.counts[self.taken + 1]
  for i, result in ipairs(self.results) do
    local part = options.batch and result or result:narrow(1, self.row, count)
    outputs[i]:resizeAs(part):copy(part)
  end
  local total = order.batchAfter(options, self.done)
  local batch = {
    epoch = self.epoch,
    number = self.number + 1,
    step = self.step + 1,
    count = count,
    total = total,
    weight = total < options.ranks and total / options.ranks or count,
  }
  self.taken, self.row = self.taken + 1, self.row + count
  self.done, self.number, self.step, self.inStep = self.done + total, batch.number, batch.step, true
  self:turnEpoch()
  return batch, unpack(outputs)
end

---@private
function Loader:turnEpoch()
  if order.batchAfter(self.options, self.done) == 0 then
    self.epoch, self.done, self.number = self.epoch + 1, 0, 0
  end
end

---For a `for` loop over what is left of the current epoch.
---@return function iterator that gives what `next` does
function Loader:batches()
  local epoch = self.epoch
  return function()
    if self.epoch == epoch then
      return self:next()
    end
  end
end

---Its position, which is the same on every rank. `gt.checkpoint` saves it.
---@return gt.data.Position position
function Loader:getState()
  local options = self.options
  return {
    size = options.size,
    seed = options.seed,
    shuffle = options.shuffle,
    epoch = self.epoch,
    done = self.done,
    number = self.number,
    step = self.step,
  }
end

---Goes on from a position, with its seed. The batch size, workers and ranks may differ.
---@param state gt.data.Position
function Loader:setState(state)
  local options = self.options
  local valid = type(state) == "table" and mathType(state.seed) == "integer"
  for _, name in ipairs({ "size", "epoch", "done", "number", "step" }) do
    valid = valid and mathType(state[name]) == "integer" and state[name] >= 0
  end
  if not (valid and state.epoch >= 1 and state.done < state.size) then
    errors.raise("gt.data: expected a position from getState, got %s", errors.describe(state))
  elseif state.size ~= options.size or state.shuffle ~= options.shuffle then
    errors.raise(
      "gt.data: the position is in %d samples with shuffle = %s, but this loader has %d with %s",
      state.size,
      tostring(state.shuffle),
      options.size,
      tostring(options.shuffle)
    )
  end
  options.seed, self.inStep = state.seed, false
  self.epoch, self.done, self.number, self.step = state.epoch, state.done, state.number, state.step
  self:turnEpoch()
end

---Ends the workers now. Otherwise they end when the loader is collected.
function Loader:close()
  if self.pipeline then
    self.pipeline:close()
  end
  self.pipeline, self.inStep = nil, false
end

Loader.__close = Loader.close

strictAll("", Loader)

return strictAll("data.", data)
