-- The backward sweep over a tape.
--
-- Each version of a memory has a shadow: the gradient of all its elements, in their order, as a
-- tensor of any shape and strides. A shadow is passed on as it is, perhaps to several versions, and
-- is copied only when a part of it must change.
--
-- A sweep inside another gt.grad is recorded like any other ops. The last one is not, and releases
-- each gradient and each forward value as soon as it is done with it.

local lifetime = require("gt.grad.lifetime")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local precision = require("gtrun.base.precision")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")

local align, covers, keyOf, place = native.align, native.covers, native.key, native.place
local apply, rules, unpack = record.apply, ops.rules, table.unpack
local classOf, exactUpTo = debug.getmetatable, precision.exactUpTo

local NONE = {}

---@class gt.grad.Sweep
---@field tape gt.grad.Tape
---@field level integer
---@field shadows table<gt.grad.Node, torch.Tensor>
---@field finish? fun(given: gt.grad.Node) is told of each version that was met, once its shadow is whole
---@field private own table<gt.grad.Node, boolean> the shadow is contiguous and nothing else shows it
---@field private holders table<any, integer> by key: how many shadows show that memory
---@field private buffers table<any, torch.Tensor> by key: the temporaries that are still alive
---@field private terms table<gt.grad.Node, table<integer, integer>> 16-bit terms so far, by offset
---@field private sums table<gt.grad.Node, gt.grad.Node> a stand-in whose shadow is the sum in float
---@field private loose any[] keys whose memory may be dead when this step ends
local Sweep = {}
Sweep.__index = Sweep

---@param level integer
---@param last boolean nothing will differentiate this sweep, or run ops on the tape after it
---@return gt.grad.Sweep
function Sweep.new(level, last)
  local running = tape.running --[[@as gt.grad.Tape]]
  running.temporaries = last and {} or nil
  return setmetatable({
    tape = running,
    level = level,
    shadows = {},
    own = {},
    holders = {},
    buffers = {},
    loose = {},
    terms = {},
    sums = {},
  }, Sweep)
end

---@param version gt.grad.Node
---@return torch.Tensor
local function baseOf(version)
  return version.memory.base or native.whole(version.out)
end

---@param version gt.grad.Node
---@param shadow? torch.Tensor
---@param own? boolean
function Sweep:set(version, shadow, own)
  local old, holders = self.shadows[version], self.holders
  self.shadows[version], self.own[version] = shadow, own
  if shadow then
    local key = keyOf(shadow) --[[@as integer]]
    holders[key] = (holders[key] or 0) + 1
  elseif self.sums[version] then
    self:set(self.sums[version])
    self.sums[version] = nil
  end
  if old then
    local key = keyOf(old) --[[@as integer]]
    holders[key], self.loose[#self.loose + 1] = holders[key] - 1, key
  end
end

---Releases the temporaries that no shadow shows.
function Sweep:settle()
  local temporaries, holders, buffers, loose =
    self.tape.temporaries or NONE, self.holders, self.buffers, self.loose
  for i = #temporaries, 1, -1 do
    local key = keyOf(temporaries[i]) --[[@as integer]]
    buffers[key], loose[#loose + 1], temporaries[i] = temporaries[i], key, nil
  end
  for i = #loose, 1, -1 do
    local key = loose[i]
    if buffers[key] and (holders[key] or 0) == 0 then
      native.retire(buffers[key])
      buffers[key] = nil
    end
    loose[i] = nil
  end
end

---@param version gt.grad.Node
---@param beside torch.Tensor has the class of the gradient
---@return torch.Tensor shadow which may be written in place
function Sweep:writable(version, beside)
  local shadow = self.shadows[version]
  if not self.own[version] then
    shadow = shadow and ops.copy(shadow) or ops.zeros(beside, baseOf(version):size())
    self:set(version, shadow, true)
  end
  return shadow
end

---Sums a gradient over the dimensions along which its view repeats.
---@param view torch.Tensor
---@param g torch.Tensor
---@return torch.Tensor view without repeats, in the order of its memory
---@return torch.Tensor g to match
local function sumRepeats(view, g)
  local repeated
  view, g, repeated = align(view, g)
  if repeated == 3 and view:dim() == 3 and view:stride(1) == 0 and view:stride(2) > 0 then
    view = view:select(3, 1):select(1, 1)
    return view, ops.gradientFor(view, "channelSum", ops.unsqueeze(g, 4))
  end
  while repeated do
    view = view:narrow(repeated, 1, 1)
    view, g, repeated = align(view, ops.gradientFor(view, "sum", g, repeated))
  end
  return view, g
end

---A 16-bit sum of equal terms soon stops growing, so a long one goes on in float, as a module's does.
---@param version gt.grad.Node
---@param view torch.Tensor
---@param g torch.Tensor of 16 bits
---@return boolean added false while the sum is short
function Sweep:addInFloat(version, view, g)
  local terms, sum, offset = self.terms[version] or {}, self.sums[version], view:storageOffset()
  self.terms[version], terms[offset] = terms, (terms[offset] or 0) + 1
  if not (sum or self.shadows[version] and 16 * terms[offset] > exactUpTo[classOf(g)]) then
    return false
  end
  if not sum then
    sum = { memory = version.memory, out = version.out } --[[@as any]]
    self.sums[version] = sum
    self:set(sum, ops.widen(self.shadows[version]))
  end
  self:add(sum, view, ops.widen(g))
  self:set(version, ops.convert(self.shadows[sum], g))
  return true
end

---Adds to the gradient of a version.
---@param version gt.grad.Node
---@param view torch.Tensor of its memory
---@param g torch.Tensor shaped like the view
function Sweep:add(version, view, g)
  local base = baseOf(version)
  local whole = covers(view, base)
  if not whole then
    view, g = sumRepeats(view, g)
    whole = covers(view, base)
  end
  if exactUpTo[classOf(g)] and self:addInFloat(version, view, g) then
    return
  end
  local old = self.shadows[version]
  if whole and old then
    local fitted = native.reshaped(g, old)
    self:set(version, ops.add(fitted and old or ops.reshape(old, g), fitted or g), true)
  elseif whole then
    self:set(version, g)
  elseif native.overlaps(view) then -- as after unfold
    local count = base:nElement()
    local places = ops.copy(place(view, base, ops.range(g, 1, count))):view(-1)
    local shadow = self:writable(version, g):view(count)
    apply(rules.indexAdd, shadow, shadow, 1, places, ops.reshape(g, #places), 1)
  else
    local part = place(view, base, self:writable(version, g))
    apply(rules.add, part, part, g)
  end
end

---Takes the gradient of what a node wrote. The rest belongs to the version before.
---@param node gt.grad.Node
---@return torch.Tensor? g shaped like `node.out`
function Sweep:take(node)
  local shadow, base, previous = self.shadows[node], baseOf(node), node.previous
  if not shadow then
    return nil
  elseif covers(node.out, base) then
    self:set(node, nil)
    return ops.reshape(shadow, node.out)
  end
  shadow = self:writable(node, shadow)
  self:set(node, nil)
  local g = place(node.out, base, shadow)
  if previous and previous.levels & self.level ~= 0 then
    local part, alone = g, not self.shadows[previous]
    g = ops.copy(part)
    apply(rules.fill, part, part, 0)
    self:add(previous, base, shadow:viewAs(base))
    self.own[previous] = self.own[previous] or alone
  end
  return g
end

---@param node gt.grad.Node
---@return table<integer, true> wanted the positions of the operands that lead to the argument
function Sweep:wanted(node)
  local wanted = {}
  for position, source in pairs(node.sources) do
    wanted[position] = position <= node.rule.inputs and source.levels & self.level ~= 0 or nil
  end
  return wanted
end

---@param node gt.grad.Node
---@return table? gradients by position; nil if none reached the node
function Sweep:ofJoint(node)
  local gradients = {}
  for i, output in ipairs(node.outputs) do
    gradients[i] = self:take(output)
  end
  if next(gradients) then
    lifetime.restoreOperands(node, node.needs)
    return node.rule.joint(self:wanted(node), gradients, unpack(node.args, 1, node.args.n))
  end
end

---Passes a node's gradient on to its operands.
---@param node gt.grad.Node
function Sweep:step(node)
  local rule, args, g, gradients = node.rule, node.args, nil, nil
  if node.outputs then
    gradients = self:ofJoint(node)
  else
    g = self:take(node)
  end
  local y = node.result or node.out
  if g and node.needs ~= 0 then
    lifetime.restoreOperands(node, node.needs)
    if node.memory.released and record.needs(node, 0) and not node.result then
      lifetime.restore(node.memory)
    end
  end
  if g and rule.all then
    local wanted = self:wanted(node)
    tape.lend(g) -- a kernel reads it, where an op would have brought it back
    gradients = next(wanted) and rule.all(wanted, g, y, unpack(args, 1, args.n))
  end
  local sources = node.sources
  for turn = 1, (g or gradients) and args.n or 0 do
    -- As in a layer: the input, then the bias, whose sum fuses with what gave g, then the weights.
    local position = turn == 1 and 1 or args.n + 2 - turn
    local source = sources[position]
    if source and source.levels & self.level ~= 0 then
      local gradient = gradients and gradients[position]
        or g and rule[position] and rule[position](g, y, unpack(args, 1, args.n))
      if gradient then
        -- An op that pairs elements by count may give them in another shape.
        local view = node.views and node.views[position] or args[position]
        self:add(source, view, ops.reshape(gradient, view))
      end
    end
  end
end

---@param nodes gt.grad.Node[]
---@return table<gt.grad.Node?, gt.grad.Node> readers of each version that was met
local function firstReadersIn(nodes)
  local readers = {}
  for _, node in ipairs(nodes) do
    for _, source in pairs(node.sources) do
      readers[source] = source.id < 0 and (readers[source] or node) or nil
    end
  end
  return readers
end

---Goes back over the nodes from the newest to `first`. The caller has started precision.sweep.
---@param first integer
function Sweep:run(first)
  local nodes, shadows, last = self.tape.nodes, self.shadows, self.tape.temporaries ~= nil
  local firstReaders = self.finish and firstReadersIn(nodes) or {}
  for index = #nodes, first, -1 do
    local node = nodes[index]
    if shadows[node] or node.outputs then
      self:step(node)
      self:settle()
    end
    if last and node.memory and not node.previous then
      lifetime.release(node.memory)
    end
    for position = 1, self.finish and node.args.n or 0 do
      if firstReaders[node.sources[position]] == node then
        self.finish(node.sources[position])
      end
    end
  end
end

---@param version gt.grad.Node one that no node wrote
---@param view torch.Tensor of its memory
---@return torch.Tensor? gradient with the view's count of elements; nil for zeros
function Sweep:gradientOf(version, view)
  local shadow, base = self.shadows[version], baseOf(version)
  if not shadow or covers(view, base) then
    return shadow
  end
  return place(view, base, self:writable(version, shadow))
end

return Sweep
