-- Running an op, and recording it on the tape. Before memory is overwritten, the nodes that need its
-- contents get copies.

local errors = require("gtrun.base.errors")
local flush = require("gtrun.core").flush
local lifetime = require("gt.grad.lifetime")
local native = require("gt.grad.native")
local spares = require("gt.grad.spares")
local tape = require("gt.grad.tape")

local alias, covers, fill, keyOf = native.alias, native.covers, native.fill, native.key
local unpack = table.unpack
local advance, claim, pin, restore =
  lifetime.advance, lifetime.claim, lifetime.pin, lifetime.restore
local isLabel, isUnrecorded, memoryOf, newLabel =
  tape.isLabel, tape.isUnrecorded, tape.memoryOf, tape.newLabel

local record = {}

local NONE = {}

-- Recording an op takes longer than the queue reckons with, so a GPU would wait for its segments.
-- They are launched sooner: before a product or a convolution, once there have been so many ops.
-- On a trail they are not, as a call that follows it records nothing.
local LAUNCH_EVERY = 32

---@type gt.grad.Rule the result is the operand's copy, and has its gradient
record.COPY = {
  elementwise = true,
  needs = NONE,
  forward = function(out, x)
    out:resizeAs(x):copy(x)
  end,
  function(g)
    return g
  end,
}

---@param node gt.grad.Node
---@param position integer
---@return boolean
local function needs(node, position)
  return node.needs < 0 or node.needs >> position & 1 == 1
end
record.needs = needs

---Lets a node do without a version that is about to be overwritten.
---@param node gt.grad.Node
---@param version gt.grad.Node
local function detach(node, version)
  for position = 1, node.args.n do
    local reads = node.sources[position] == version and not (node.views or NONE)[position]
    if reads and needs(node, position) then
      node.views = node.views or {}
      node.views[position], node.args[position] =
        node.args[position], record.import(node.args[position])
    elseif reads and node.memory and node.memory ~= version.memory then
      pin(node.memory)
    end
  end
end

---To be called before any write to a tensor that exists already.
---@param target torch.Tensor
---@return gt.grad.Memory? memory nil if no node knows it
function record.beforeWrite(target)
  local self, key = tape.running, keyOf(target)
  if tape.isArgument(target) then
    errors.raise("a traced function must not write to its arguments; write to a clone()")
  elseif self and self.calls and self.calls.borrowed[key] then
    errors.raise("a module's parameters must not change between its forward and the end of gt.grad")
  elseif not (self and key and (self.memories[key] or isLabel(key))) or isUnrecorded(self, key) then
    return nil
  end
  ---@cast self -nil
  ---@cast key -nil
  local memory = memoryOf(self, key, target)
  if memory.released then
    restore(memory)
  end
  local version = memory.newest
  for index = math.max(version.id, memory.detached or 0) + 1, memory.used do
    detach(self.nodes[index], version)
  end
  if version.id > 0 and needs(version, 0) and not version.result then
    version.result = record.import(version.out)
  end
  memory.detached = memory.used
  return memory
end

---Notes a node's operands, and which of them backward will read.
---@param self gt.grad.Tape
---@param rule gt.grad.Rule
---@param ... any
---@return gt.grad.Node node
---@return boolean traced
local function begin(self, rule, ...)
  local node, memories, levels, needed, traced = spares.take(self), self.memories, 0, 0, false
  local args, sources = node.args, node.sources
  fill(args, node.frozen, ...)
  for i = 1, args.n do
    local key = keyOf(args[i])
    if key then
      local memory = key > 0 and memories[key] or memoryOf(self, key, args[i])
      if memory.released then
        restore(memory)
      end
      local source = memory.newest
      sources[i], traced = source, traced or memory.traced
      if source.levels ~= 0 and (rule[i] or i <= (rule.inputs or 0)) then
        levels, needed = levels | source.levels, needed | (rule.needs[i] or rule.needs.all or 0)
      end
    end
  end
  node.rule, node.needs, node.levels = rule, needed, levels
  return node, traced
end

---@param self gt.grad.Tape
---@param node gt.grad.Node
local function append(self, node)
  local index, needed, sources = #self.nodes + 1, node.needs, node.sources
  local kind = node.rule.elementwise and "elementwise" or "other"
  self.nodes[index], node.id = node, index
  for position = 1, node.args.n do
    local source = sources[position]
    if source then
      local memory = source.memory
      memory.used = index
      if (needed < 0 or needed >> position & 1 == 1) and memory.savedBy ~= "other" then
        memory.savedBy = not (node.views and node.views[position]) and kind or memory.savedBy
      end
    end
  end
  local memory = node.memory
  if memory then
    memory.newest, memory.used = node, index
    if needed & 1 == 1 and memory.savedBy ~= "other" then
      memory.savedBy = kind
    end
  end
  advance(self, node)
end

---Makes a node the new version of the tensor that it has written.
---@param self gt.grad.Tape
---@param node gt.grad.Node
---@param target torch.Tensor
---@param traced boolean
local function appendWrite(self, node, target, traced)
  local key = keyOf(target)
  if not key or not (traced or tape.isTraced(target)) then
    return
  end
  local memory = memoryOf(self, key, target)
  node.out, node.memory, node.previous = alias(target), memory, memory.newest
  if not (memory.base and covers(target, memory.base) or covers(target, native.whole(target))) then
    node.levels = node.levels | memory.newest.levels
  end
  memory.traced = true
  append(self, node)
end

---For a tensor that is about to be resized, and may then outgrow the memory that it had.
---@param memory gt.grad.Memory?
function record.mayGrow(memory)
  if memory and not memory.readOnly then
    pin(memory)
    memory.base = nil
  end
end

---@param self gt.grad.Tape
---@param node gt.grad.Node
---@param target torch.Tensor
---@param traced boolean
---@return torch.Tensor target
local function writeInto(self, node, target, traced)
  local memory, count = record.beforeWrite(target), target:nElement()
  if memory then
    node.memory = memory
    detach(node, memory.newest)
    lifetime.restoreOperands(node, -1) -- the copies were ops too, after which values may have died
    if memory.released then
      restore(memory)
    end
  end
  node.rule.forward(target, unpack(node.args, 1, node.args.n))
  if target:nElement() > count then
    record.mayGrow(memory)
  end
  appendWrite(self, node, target, traced)
  return target
end

---@param self gt.grad.Tape
---@param node gt.grad.Node
---@return torch.Tensor result
local function writeNew(self, node)
  local args, rule = node.args, node.rule
  if rule.heavy and not self.onTrail and #self.nodes >= self.launched + LAUNCH_EVERY then
    self.launched = #self.nodes
    flush()
  end
  local label = newLabel()
  local out = claim(self, args[1], label, rule.class and rule.class(unpack(args, 1, args.n)))
  rule.forward(out, unpack(args, 1, args.n))
  local memory = node.own
  memory.base, memory.traced = out, true
  node.out, node.memory, self.memories[label], self.results[self.slots] =
    out, memory, memory, memory
  append(self, node)
  return alias(out)
end

---Runs an op that no tape records.
---@param rule gt.grad.Rule
---@param target? torch.Tensor
---@param ... any
---@return torch.Tensor result
local function runPlainly(rule, target, ...)
  target = target or tape.temporary(..., rule.class and rule.class(...))
  rule.forward(target, ...)
  return target
end

---Where no gradient is wanted, results are the collector's, so that a long loop keeps nothing.
---@param self gt.grad.Tape
---@param rule gt.grad.Rule
---@param target? torch.Tensor
---@param ... any
---@return torch.Tensor result
local function runUnrecorded(self, rule, target, ...)
  local traced = false
  for i = 1, select("#", ...) do
    traced = tape.isTraced((select(i, ...))) or traced
    tape.read((select(i, ...)))
  end
  if not target then
    local result = runPlainly(rule, nil, ...)
    return traced and alias(result, newLabel()) or result
  end
  record.mayGrow(record.beforeWrite(target))
  rule.forward(target, ...)
  local key = keyOf(target)
  if key and traced and not tape.isTraced(target) then
    memoryOf(self, key, target).traced = true
  end
  return target
end

---Runs an op, and records it if a tape is running.
---@param rule gt.grad.Rule
---@param target? torch.Tensor gets the result, as in Torch7; by default a new tensor does
---@param ... any the first is a tensor, on whose device a new result goes
---@return torch.Tensor result
function record.apply(rule, target, ...)
  local self = tape.running
  if not self or self.temporaries then
    return runPlainly(rule, target, ...)
  elseif self.level == 0 then
    return runUnrecorded(self, rule, target, ...)
  end
  local node, traced = begin(self, rule, ...)
  if target then
    return writeInto(self, node, target, traced)
  elseif traced then
    return writeNew(self, node)
  end
  return runPlainly(rule, nil, ...)
end

---As `apply` with no target, but the result is traced even if no operand is.
---@param rule gt.grad.Rule
---@param ... any
---@return torch.Tensor result
function record.force(rule, ...)
  local self = tape.running
  if self and self.level > 0 and not self.temporaries then
    return writeNew(self, (begin(self, rule, ...)))
  end
  local result = record.apply(rule, nil, ...)
  return self and self.level == 0 and alias(result, newLabel()) or result
end

---@param tensor torch.Tensor that may be overwritten later
---@return torch.Tensor traced a copy, which never has to be made again
function record.import(tensor)
  local copy = record.force(record.COPY, tensor)
  tape.read(copy)
  return copy
end

---Records a write that has happened, after `beforeWrite`, and that cannot be run again.
---@param rule gt.grad.Rule
---@param target torch.Tensor
---@param args table with `n`
---@param new boolean the target is a result that the call made
---@return torch.Tensor target or a traced view of it
function record.afterWrite(rule, target, args, new)
  local self, traced = tape.running, false
  if self and self.level > 0 then
    local node
    node, traced = begin(self, rule, unpack(args, 1, args.n))
    appendWrite(self, node, target, traced)
    record.mayGrow(node.memory or nil)
    return target
  end
  for i = 1, args.n do
    traced = traced or tape.isTraced(args[i])
  end
  return new and traced and alias(target, newLabel()) or target
end

---Records an op that has run, and whose gradient takes all of its results' gradients at once.
---@param rule gt.grad.Rule with `joint`
---@param args table with `n`: its inputs, and then anything else that the rule needs
---@param outputs torch.Tensor[] results of `force`, which get the gradient's path through the op
---@param levels? integer that they depend on, besides those of the inputs
function record.join(rule, args, outputs, levels)
  local self = tape.running
  if not self or self.level == 0 then
    return
  end
  local node = begin(self, rule, unpack(args, 1, args.n))
  node.levels, node.outputs = node.levels | (levels or 0), {}
  for i, output in ipairs(outputs) do
    local version = self.memories[keyOf(output)].newest
    version.levels, node.outputs[i] = node.levels, version
  end
  append(self, node)
end

return record
