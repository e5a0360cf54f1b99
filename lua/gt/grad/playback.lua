-- Playing a sweep back. For a small model, working out the backward pass costs more than running it.
--
-- A tape keeps a digest of its forward pass: each op, its numbers, and where each operand lies in
-- which version. The sweep depends on nothing else. So when a digest comes twice in a row, the calls
-- that the sweep makes are noted, and from then on they are simply made again. Their results are in
-- the pool, and stay where they are. Arguments and constants may move, and are followed.

local native = require("gt.grad.native")

local keyOf, pack, rebase, unpack = native.key, table.pack, native.rebase, table.unpack

---@class gt.grad.Playback
---@field calls table[] a function and then its arguments, with `n`
---@field movable { [1]: torch.Tensor, [2]: integer, [3]: integer }[] views of what the call was given:
---each with that memory's place in the tape's `givens`, and its offset there
---@field slots integer of the pool that the sweep had reached
---@field result any

local playback = {}

---@type table[]? the calls of the sweep that is being noted
local noted

---Makes a call that is part of a sweep.
---@param f function
---@param ... any
---@return any result
function playback.call(f, ...)
  local calls = noted
  if not calls then
    return f(...)
  end
  calls[#calls + 1], noted = pack(f, ...), nil -- the calls inside it will be made by it
  local result = f(...)
  noted = calls
  return result
end

---Declares a tensor dead, as part of a sweep.
---@param tensor torch.Tensor
---@return boolean taken
function playback.retire(tensor)
  local taken = native.retire(tensor)
  if taken and noted then
    noted[#noted + 1] = pack(native.retire, tensor)
  end
  return taken
end

---@param tape gt.grad.Tape
---@param calls table[]
---@return table[] movable
local function movableIn(tape, calls)
  local movable, places = {}, {}
  for place, memory in ipairs(tape.givens) do
    places[memory] = place
  end
  for _, call in ipairs(calls) do
    for i = 2, call.n do
      local key = keyOf(call[i])
      local memory = tape.memories[key]
      call[i] = key and native.alias(call[i]) or call[i] -- the next call empties the nodes' tensors
      if places[memory] then
        local first = memory.base and memory.base:storageOffset() or 1
        movable[#movable + 1] = { call[i], places[memory], call[i]:storageOffset() - first }
      end
    end
  end
  return movable
end

---@param tape gt.grad.Tape
---@param known gt.grad.Playback
local function play(tape, known)
  local givens, movable, calls = tape.givens, known.movable, known.calls
  for i = 1, #movable do
    local view, memory = movable[i], givens[movable[i][2]]
    rebase(view[1], memory.newest.out, memory.base, view[3])
  end
  tape.temporaries = {}
  for i = 1, #calls do
    local call = calls[i]
    if call.n == 2 then -- as most are, which release a value
      call[1](call[2])
    else
      call[1](unpack(call, 2, call.n))
    end
  end
  tape.slots = known.slots
end

local STOP_NOTING = setmetatable({}, {
  __close = function()
    noted = nil
  end,
})

---Runs a tape's last sweep, or plays it back.
---@param tape gt.grad.Tape whose `digest` is false if its sweep runs code that cannot be noted
---@param sweep fun(...: any): any
---@param ... any
---@return any result of `sweep`, which a playback gives again
function playback.sweep(tape, sweep, ...)
  local again = tape.digest and tape.digest == tape.lastDigest
  tape.lastDigest, tape.playback = tape.digest, again and tape.playback or nil
  if tape.playback then
    play(tape, tape.playback)
    return tape.playback.result
  elseif not again then
    return sweep(...)
  end
  local calls, _ <close> = {}, STOP_NOTING
  noted = calls
  local result = sweep(...)
  tape.playback =
    { calls = calls, movable = movableIn(tape, calls), slots = tape.slots, result = result }
  return result
end

return playback
