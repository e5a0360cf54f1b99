-- When a tape's values give their memory back.
--
-- The k-th result of a call goes into the k-th tensor of a pool, so addresses repeat and steps
-- replay. A value that backward does not need should be released right after its last use, while
-- its op is still queued and its store can be dropped. Only the rest of the function knows which use
-- is the last, so the tape goes by the previous call. A wrong guess costs time and nothing else: a
-- released value is computed again from its nodes when it is touched. A value that cannot be
-- computed again is pinned, and stays until the call ends.

local native = require("gt.grad.native")
local trail = require("gt.grad.trail")

local claim, retire, unpack = native.claim, native.retire, table.unpack

-- With no previous call to go by, a value is released once this many ops have passed it by.
local PATIENCE = 32
-- The longest chain of element-wise ops that backward repeats, rather than read their results.
local MOST_REPEATED = 3

local lifetime = {}

---@param tape gt.grad.Tape
---@param beside torch.Tensor
---@param label integer
---@param like? torch.Tensor has the class, if that is not `beside`'s
---@return torch.Tensor empty the pool's next tensor
function lifetime.claim(tape, beside, label, like)
  local slot, pool = tape.slots + 1, tape.pool
  local tensor = claim(pool[slot], beside, label, like)
  if tensor ~= pool[slot] then
    trail.leave() -- which would take its memory for that of a passing value
    pool[slot] = tensor
  end
  tape.slots = slot
  return tensor
end

---@param memory gt.grad.Memory
function lifetime.release(memory)
  if not (memory.pinned or memory.released) then
    memory.released = retire(memory.base)
  end
end

local release = lifetime.release

---Brings a released value back, by running again all the ops that wrote to its memory.
---@param memory gt.grad.Memory
function lifetime.restore(memory)
  memory.released, memory.restored = false, true
  local writers, node = {}, memory.newest
  while node do
    writers[#writers + 1], node = node, node.previous
  end
  for i = #writers, 1, -1 do
    node = writers[i]
    lifetime.restoreOperands(node, -1)
    node.rule.forward(node.out, unpack(node.args, 1, node.args.n))
  end
end

---@param node gt.grad.Node
---@param which integer a bit for each position; -1 for all
function lifetime.restoreOperands(node, which)
  for position = 1, node.args.n do
    local source = node.sources[position]
    if source and source.memory.released and (which < 0 or which >> position & 1 == 1) then
      if not (node.views and node.views[position]) then
        lifetime.restore(source.memory)
      end
    end
  end
end

---@param memory gt.grad.Memory
function lifetime.pin(memory)
  if memory.released then
    lifetime.restore(memory)
  end
  memory.pinned = true
end

---@param node gt.grad.Node
---@param visit fun(memory: gt.grad.Memory, index: integer)
local function eachMemory(node, visit)
  for _, source in pairs(node.sources) do
    visit(source.memory, node.id)
  end
  if node.memory then
    visit(node.memory, node.id)
  end
end

---@param memory gt.grad.Memory
---@param index integer
local function releaseIfPassed(memory, index)
  if memory.used == index and not (memory.savedBy or memory.restored) then
    release(memory)
  end
end

---To be called when a node has run.
---@param tape gt.grad.Tape
---@param node gt.grad.Node
function lifetime.advance(tape, node)
  local index = node.id
  if tape.steady and tape.history[index] == node.rule then
    local dying = tape.dying[index]
    for i = 1, dying and #dying or 0 do
      local memory = tape.results[dying[i]]
      if memory then
        release(memory)
      end
    end
    return
  end
  tape.steady = false
  if index > PATIENCE then
    eachMemory(tape.nodes[index - PATIENCE], releaseIfPassed)
  end
end

---On a GPU, an element-wise op inside another costs less than a trip to memory does. So a value that
---only such ops need in backward is not kept, if it follows from values that are.
---@param memory gt.grad.Memory
---@param repeated table<gt.grad.Memory, integer> the length of the chain that gives each such value
---@return integer? length of its own chain
local function worthRepeating(memory, repeated)
  local node, length = memory.newest, 1
  if memory.savedBy ~= "elementwise" or not node.rule.elementwise or node.previous then
    return nil
  end
  for _, source in pairs(node.sources) do
    if not (source.memory.pinned or source.memory.savedBy) then
      return nil
    end
    length = math.max(length, 1 + (repeated[source.memory] or 0))
  end
  return length <= MOST_REPEATED and node.out:getDevice() > 0 and length or nil
end

---Ends the forward pass. If it differed from the last one, notes it for the next.
---@param tape gt.grad.Tape
function lifetime.learn(tape)
  local nodes, results = tape.nodes, tape.results
  local same = tape.steady and #nodes == #tape.history
  tape.forwardSlots = tape.slots
  for slot = 1, tape.slots do
    same = same and not (results[slot] and results[slot].restored)
  end
  if same then
    return
  end
  local history, dying, repeated = {}, {}, {}
  trail.leave() -- other values are dead now than will be from the next call on
  for index, node in ipairs(nodes) do
    history[index] = node.rule
  end
  for slot = 1, tape.slots do
    local memory = results[slot]
    if memory and not memory.pinned then
      repeated[memory] = worthRepeating(memory, repeated)
      if repeated[memory] or not memory.savedBy then
        dying[memory.used] = dying[memory.used] or {}
        table.insert(dying[memory.used], slot)
        release(memory)
      end
    end
  end
  tape.history, tape.dying, tape.vetted = history, dying, {}
  if tape.lesson then
    tape.lesson.history, tape.lesson.dying = history, dying
  end
end

---@param tape gt.grad.Tape
function lifetime.releaseAll(tape)
  local pool = tape.pool
  for slot = 1, tape.slots do
    retire(pool[slot])
  end
  for slot = #pool, tape.slots + 1, -1 do
    pool[slot] = nil
  end
end

return lifetime
