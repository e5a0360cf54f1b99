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

---Lets go of all that a node refers to. Fields become false, which keeps their place in the table.
---@param node table
local function blank(node)
  local own = node.own
  clear(node.args, node.frozen, node.sources)
  node.out, node.memory, node.previous = false, false, false
  node.views, node.result, node.outputs = false, false, false
  own.base, own.newest, own.savedBy, own.detached = false, false, false, false
  own.readOnly, own.pinned, own.released, own.restored = false, false, false, false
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
