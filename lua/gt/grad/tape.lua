-- The tape: a record of the ops that a traced function ran.
--
-- Traced values are ordinary tensors, which may be views of one another and may be written in
-- place. So the tape follows memory, not tensors. A node is one op, and also the version of the
-- memory that the op wrote; an operand is a view of some version. Its gradient is the same view of
-- that version's gradient (sweep.lua), which makes every view differentiable with no rule of its own.
--
-- This file keeps track of memories; record.lua adds the nodes. All of it runs with tracing paused.

local errors = require("gtrun.base.errors")
local lifetime = require("gt.grad.lifetime")
local native = require("gt.grad.native")
local precision = require("gtrun.base.precision")
local spares = require("gt.grad.spares")
local trail = require("gt.grad.trail")

local alias, keyOf, sized = native.alias, native.key, native.table
local claim, pin, restore = lifetime.claim, lifetime.pin, lifetime.restore

---@class gt.grad.Memory a traced result, an argument, or the storage of a tensor from outside
---@field newest gt.grad.Node
---@field base? torch.Tensor contiguous; a gradient has as many elements. Nil for all of the storage
---@field used integer the index of the last node that read or wrote it
---@field detached? integer the nodes up to this index have copies of what they need of it
---@field traced boolean its contents come from an argument
---@field readOnly? boolean
---@field savedBy? "elementwise"|"other" the kind of rule that needs it in backward
---@field pinned? boolean see lifetime.lua for these three
---@field released? boolean
---@field restored? boolean

---@class gt.grad.Node
---@field id integer its place on the tape; negative for a value that was only met
---@field rule gt.grad.Rule
---@field args table with `n`
---@field sources table<integer, gt.grad.Node> the version that each tensor among them shows
---@field views? table<integer, torch.Tensor> where an operand was, once `args` has a copy of it
---@field needs integer a bit for each of `args` that backward reads, and bit 0 for the result
---@field out torch.Tensor the view that it wrote
---@field result? torch.Tensor a copy, once that has been overwritten
---@field memory gt.grad.Memory
---@field outputs? gt.grad.Node[] instead of `out` and `memory`, for a rule with `joint`
---@field frozen torch.Tensor[] see spares.lua for these two
---@field own gt.grad.Memory
---@field previous? gt.grad.Node the version that it wrote over
---@field levels integer a bit for each running gt.grad whose argument this version depends on

---@class gt.grad.Tape
---@field nodes gt.grad.Node[]
---@field memories table<any, gt.grad.Memory> by `native.key`
---@field level integer the bit of the innermost running gt.grad: 1, 2, 4; or 0 for none
---@field temporaries? torch.Tensor[] results of the last sweep, whose own ops are not recorded
---@field firstLabel number from which labels are this call's, whether recorded or not
---@field launched integer how many nodes there were when the queue was last launched
---@field halfOps integer for precision.sweep
---@field arguments torch.Tensor[] as the caller gave them
---@field givens gt.grad.Memory[] those that were met, in order
---@field givenCount integer how many the last call met
---@field trail? gt.grad.Trail of a tape that serves call after call
---@field onTrail? boolean the call started on that
---@field places? table<integer, { base: torch.Tensor, part: torch.Tensor }> by key; see `placeOf`
---@field frame? gt.grad.Frame the innermost
---@field spares table[] see spares.lua for these two
---@field taken integer
---@field vetted table<integer, true> the keys that `vet` has passed since the call last differed
---@field pool torch.Tensor[] see lifetime.lua for these six
---@field slots integer how many of the pool are in use
---@field results table<integer, gt.grad.Memory> by slot
---@field steady boolean so far, the call has run the ops that the last one did
---@field history gt.grad.Rule[]
---@field dying table<integer, integer[]> the slots that each node used for the last time
---@field [string] any

---@class gt.grad.Frame a running gt.grad or gt.recompute, and what its end puts back on the tape
---@field outer? gt.grad.Frame
---@field level? integer
---@field pairsByCount? boolean
---@field recomputing? boolean
---@field [string] any

local tape = {}

---@type gt.grad.Tape? the one that the innermost traced call records on
tape.running = nil

local lastLabel = 0

local NONE = {}

-- modules.lua sets these two.
---@type fun(tape: gt.grad.Tape, key: any) may refuse a tensor from outside
tape.vet = nil
---@type fun(tape: gt.grad.Tape) for a tape with `calls`, when it closes
tape.endCalls = nil

local CLOSING = {
  __close = function(self)
    tape.close(self)
  end,
}

---@return gt.grad.Tape tape which may be a to-be-closed variable
function tape.new()
  return setmetatable({
    pool = {},
    slots = 0,
    history = {},
    dying = {},
    vetted = {},
    notebooks = {},
    spares = {},
    taken = 0,
    givenCount = 0,
  }, CLOSING)
end

---Ends a tape's call, if it has one, and gives its memory back.
---@param self gt.grad.Tape
function tape.close(self)
  if self.nodes then
    if self.onTrail then
      local followed
      lastLabel, followed = trail.stop(self.trail, lastLabel)
      self.onTrail, self.slots = false, followed and #self.pool or self.slots
    end
    if self.calls then
      tape.endCalls(self)
    end
    native.paused(lifetime.releaseAll, self)
    spares.giveAllBack(self)
    self.givenCount = #self.givens
    self.nodes, self.memories, self.results, self.arguments = nil, nil, nil, nil
    self.temporaries, self.calls, self.learnables, self.givens = nil, nil, nil, nil
    self.frame, self.places = nil, nil
  end
end

---Starts a call.
---@param self gt.grad.Tape
---@param level 0|1
function tape.open(self, level)
  tape.close(self)
  self.onTrail = self.trail and trail.start(self.trail, lastLabel)
  local ops, givens = self.onTrail and 0 or #self.history, self.givenCount
  self.nodes, self.results, self.memories = sized(ops, 0), sized(ops, 0), sized(0, ops + givens)
  self.arguments, self.givens = sized(givens, 0), sized(givens, 0)
  self.level, self.slots, self.steady = level, 0, true
  self.halfOps, self.launched = precision.halfOps(), 0
  self.firstLabel = level == 0 and lastLabel + 1 or math.huge
end

local function pushFrame()
  local self = tape.running --[[@as gt.grad.Tape]]
  self.frame = {
    outer = self.frame,
    level = self.level,
    pairsByCount = self.pairsByCount,
    recomputing = self.recomputing,
  }
end

local function popFrame()
  local self = tape.running --[[@as gt.grad.Tape]]
  local frame = self.frame --[[@as gt.grad.Frame]]
  self.frame, self.level = frame.outer, frame.level
  self.pairsByCount, self.recomputing = frame.pairsByCount, frame.recomputing
end

local ENDS_FRAME = setmetatable({}, {
  __close = function()
    trail.stage(popFrame)
  end,
})

---Gives the running tape a new frame, in which the stages around a script's function keep their state.
---@return table closable which ends it
function tape.descend()
  trail.stage(pushFrame)
  return ENDS_FRAME
end

---@param before gt.grad.Tape?
---@param ok boolean
---@param ... any
---@return any ...
local function leave(before, ok, ...)
  tape.running = before
  if not ok then
    error(..., 0)
  end
  return ...
end

---Calls a function with this tape running, and tracing paused. With no tape, tracing is off.
---@param self gt.grad.Tape?
---@param f function
---@param ... any
---@return any ...
function tape.run(self, f, ...)
  local before = tape.running
  if before then
    trail.leave() -- while its tape is still the running one
  end
  tape.running = self
  return leave(before, pcall(self and native.paused or native.untraced, f, ...))
end

---@param key any
---@return boolean
local function isLabel(key)
  return key ~= nil and key > 0
end

---@return integer
local function newLabel()
  lastLabel = lastLabel + 1
  return lastLabel
end

local function refuseStranger()
  errors.raise(
    "this tensor was traced by another call of gt.grad or gt.trace, and is used outside it; "
      .. "return it from that function"
  )
end

---Starts to follow memory whose contents no node made.
---@param self gt.grad.Tape
---@param key integer
---@param tensor torch.Tensor
---@param levels integer
---@param argument? true the tensor is all of it, and must not be written
---@return gt.grad.Memory
local function meet(self, key, tensor, levels, argument)
  local version, givens = spares.take(self), self.givens
  native.fill(version.args, version.frozen, tensor)
  local memory, view = version.own, version.args[1]
  version.id, version.out, version.levels, version.memory = -1 - #givens, view, levels, memory
  memory.newest, memory.used, memory.traced, memory.pinned = version, 0, key > 0 or levels > 0, true
  memory.base, memory.readOnly = argument and view, argument
  self.memories[key], givens[#givens + 1] = memory, memory
  return memory
end

---@param self gt.grad.Tape
---@param key integer
---@param tensor torch.Tensor
---@return gt.grad.Memory
local function memoryOf(self, key, tensor)
  local memory = self.memories[key]
  if key > 0 and not memory and key < self.firstLabel then
    refuseStranger()
  elseif
    key < 0
    and self.level > 0
    and tape.vet
    and not (self.vetted[key] or self.pairsByCount ~= nil)
  then
    tape.vet(self, key)
    self.vetted[key] = true
  end
  return memory or meet(self, key, tensor, 0)
end

---@param self gt.grad.Tape
---@param key any
---@return boolean unrecorded whether no node knows this memory, and none has to
local function isUnrecorded(self, key)
  return self.level == 0 and not self.memories[key] and not (isLabel(key) and key < self.firstLabel)
end

---@param value any
---@return boolean traced whether it is a tensor whose elements come from an argument
---@return integer levels
function tape.isTraced(value)
  local self, key = tape.running, keyOf(value)
  local memory = self and self.memories[key]
  if memory then
    return memory.traced, memory.newest.levels
  end
  return key ~= nil and key > 0, 0
end

---@param value any
---@return boolean
function tape.hasGradient(value)
  return select(2, tape.isTraced(value)) ~= 0
end

---For a use of a tensor's elements that no node records.
---@param tensor torch.Tensor
---@return gt.grad.Node? version
function tape.read(tensor)
  local key = tape.running and keyOf(tensor)
  if key and not isUnrecorded(tape.running, key) then
    local memory = memoryOf(tape.running, key, tensor)
    pin(memory)
    return memory.newest
  end
end

---For a use of a tensor's elements that a node is about to record.
---@param tensor torch.Tensor
---@return torch.Tensor plain the same view, for code that is not traced
function tape.lend(tensor)
  local self, key = tape.running, keyOf(tensor)
  local memory = self and key and self.memories[key]
  if self and key and not (self.temporaries or isUnrecorded(self, key)) then
    memory = memoryOf(self, key, tensor)
  end
  if memory and memory.released then
    restore(memory)
  end
  return alias(tensor, 0)
end

---Makes an argument of the outermost call.
---@param tensor torch.Tensor
---@param levels integer
---@return torch.Tensor traced
---@return gt.grad.Node version
function tape.argument(tensor, levels)
  local self = tape.running --[[@as gt.grad.Tape]]
  if keyOf(tensor) > 0 then
    refuseStranger()
  end
  self.arguments[#self.arguments + 1] = tensor
  if levels > 0 and not tensor:isContiguous() then
    tensor = claim(self, tensor, 0):resizeAs(tensor):copy(tensor)
  end
  local label = newLabel()
  local traced = alias(tensor, label)
  return traced, meet(self, label, traced, levels, true).newest
end

---Gives the outermost call's gradient a new starting point: all of a plain tensor's storage.
---@param tensor torch.Tensor
---@return gt.grad.Node version
function tape.learnable(tensor)
  return meet(tape.running --[[@as gt.grad.Tape]], keyOf(tensor) or 0, tensor, 1).newest
end

---An empty plain tensor that lasts as long as the call, for what a rule keeps beside its result.
---@param beside torch.Tensor
---@param like? torch.Tensor has the class, if that is not `beside`'s
---@return torch.Tensor
function tape.scratch(beside, like)
  return tape.running and tape.running.level > 0 and claim(tape.running, beside, 0, like)
    or (like or beside).new()
end

---A table for a rule's own buffers, which the same op gets again in the next call.
---@param form string differs whenever the op would make other buffers
---@return table
function tape.notebook(form)
  local self = tape.running
  if not (self and self.level > 0) then
    return {}
  end
  local place = #self.nodes + 1
  if (self.notebooks[place] or NONE).form ~= form then
    trail.leave() -- the next call will find the buffers made
    self.notebooks[place] = { form = form }
  end
  return self.notebooks[place]
end

---An empty tensor for a gradient. In the last sweep it is released with the gradient.
---@param beside torch.Tensor
---@param like? torch.Tensor
---@return torch.Tensor
function tape.temporary(beside, like)
  local temporaries = tape.running and tape.running.temporaries
  if not temporaries then
    return (like or beside).new()
  end
  local tensor = claim(tape.running --[[@as gt.grad.Tape]], beside, newLabel(), like)
  temporaries[#temporaries + 1] = tensor
  return tensor
end

---Where a gradient may be written at once, because it is all of a leaf's (gathering.lua).
---@param operand torch.Tensor
---@param beside torch.Tensor has the class that its gradient will have
---@return torch.Tensor? place shaped like the operand; it must keep its count of elements
function tape.placeOf(operand, beside)
  local place = ((tape.running or NONE).places or NONE)[keyOf(operand)]
  if place and native.covers(operand, place.base) and place.part.new == beside.new then
    return native.part(place.part, 0, operand)
  end
end

---@param tensor torch.Tensor
---@return boolean argument whether it shows elements of an argument of a running call
function tape.isArgument(tensor)
  local key = tape.running and keyOf(tensor)
  if not (tape.running and key) or isLabel(key) then
    return key and (tape.running.memories[key] or NONE).readOnly or false
  end
  for _, argument in ipairs(tape.running.arguments) do
    if native.overlaps(tensor, argument) then
      return true
    end
  end
  return false
end

tape.isLabel, tape.newLabel = isLabel, newLabel
tape.memoryOf, tape.isUnrecorded = memoryOf, isUnrecorded

return tape
