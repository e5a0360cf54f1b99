-- A tape's nodes and memories, used again by its next call. Making them anew, and collecting them,
-- would be half the cost of recording an op.

local native = require("gt.grad.native")

local clear = native.clear

local spares = {}

---@param tape gt.grad.Tape
---@return gt.grad.Node blank whose `own` is a blank memory
function spares.take(tape)
  local count = tape.taken + 1
  local node = tape.spares[count]
  tape.taken = count
  if not node then
    node = { args = { n = 0 }, frozen = {}, sources = {}, own = {} }
    tape.spares[count] = node
  end
  return node
end

---Lets go of all that a node refers to. The usual fields become false, which keeps their place in the
---table, and the rare ones nil, which keeps it small.
---@param node table
local function blank(node)
  local own = node.own
  clear(node.args, node.frozen, node.sources)
  node.out, node.memory = false, false
  own.base, own.newest, own.savedBy = false, false, false
  own.readOnly, own.pinned, own.released = false, false, false
  if node.previous or node.views or node.result or node.outputs or own.detached or own.restored then
    node.previous, node.views, node.result, node.outputs = nil, nil, nil, nil
    own.detached, own.restored = nil, nil
  end
end

---@param tape gt.grad.Tape
function spares.giveAllBack(tape)
  local all = tape.spares
  for i = 1, tape.taken do
    blank(all[i])
  end
  for i = #all, tape.taken + 1, -1 do
    all[i] = nil
  end
  tape.taken = 0
end

return spares
